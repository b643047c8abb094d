import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from orders import policies
from orders.models import Product
from support_agent.console.policy.drafts import key_of
from tests.console.test_browser import button
from tests.support.factories import lines
from tests.support.shop import add_order, denial, refund, set_policy

pytestmark = pytest.mark.any_database

OVERFLOWING = (
    "[...document.querySelectorAll('html, main')].some(e => e.scrollWidth > e.clientWidth)"
)


def flaws(page):
    """What axe finds serious, in light at desktop width and in dark at a phone's."""
    found = []
    for scheme, width in (("dark", 390), ("light", 1360)):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        violations = Axe().run(page).response["violations"]
        serious = [each for each in violations if each["impact"] in ("serious", "critical")]
        found += [(each["id"], each["nodes"][0]["target"]) for each in serious]
        found += ["scrolls sideways"] if page.evaluate(OVERFLOWING) else []
    return found


def test_a_new_shop_sets_a_policy_with_a_category_rule_and_sees_it_apply(product, visit):
    add_order(id="earlier", lines=lines("20", category="Gift cards"))
    add_order(lines=lines("40", category="Gift cards"))
    refund("earlier")
    Product.objects.bulk_create(
        Product(shop_id=f"p{n}", name=f"Lamp {n}", category=f"Aisle {n % 40}") for n in range(2000)
    )
    product.serve()
    page = visit("admin", "/policy/shop")
    page.get_by_label("Shop name").fill("Northwind")
    assert flaws(page) == []
    button(page, "Save").click()
    expect(page.locator(".flash")).to_have_text("Policy version 1 is active.")

    page.goto("/policy/edit")
    page.get_by_label("Time to ask for a refund").fill("30")
    page.get_by_label("Refund automatically").fill("100")
    button(page, "Add a rule").click()
    page.get_by_label("Name of the rule").fill("No cards")
    page.get_by_label("Search categories").fill("gift")
    page.keyboard.press("Enter")
    page.get_by_label("Gift cards").check()
    page.get_by_label("Search categories").fill("aisle 39")
    page.get_by_label("Aisle 39").check()
    page.get_by_label("Refusing").select_option(label="Refuse the refund")
    assert flaws(page) == []
    button(page, "Save rule").click()
    expect(page.locator(".rule")).to_contain_text("the category is “Aisle 39” or “Gift cards”")
    assert flaws(page) == []

    button(page, "Review changes").first.click()
    expect(page.locator(".backtest")).to_contain_text("1 of 1")
    page.get_by_label("Order number").fill("A-8821")
    button(page, "Try it").click()
    expect(page.locator("#tried")).to_contain_text("Rule: No cards")
    assert flaws(page) == []
    button(page, "Activate").click()
    expect(page.locator(".flash")).to_have_text("Policy version 2 is active.")
    assert flaws(page) == []
    assert denial()["rules"] == ["No cards"]


def test_an_empty_install_adds_its_currency_and_is_told_of_a_mistake(product, visit, complaints):
    product.serve()
    page = visit("admin", "/policy")
    assert flaws(page) == []

    page.get_by_role("link", name="Set a policy").click()
    page.get_by_label("Currency to add").select_option("EUR")
    button(page, "Add currency").click()
    page.get_by_label("Refund automatically").fill("1,5")
    button(page, "Review changes").first.click()

    expect(page.get_by_role("alert")).to_contain_text("(EUR): Write the amount like")
    assert flaws(page) == []
    # Chromium reports the status 422 on its console.
    complaints[:] = [line for line in complaints if "422" not in str(line)]


def test_an_edit_kept_through_a_reload_remembers_the_version_it_began_from(product, visit):
    set_policy("window_days = 30", "")
    product.serve()
    page = visit("admin", "/policy/advanced")
    page.get_by_label("The policy, in TOML").fill(policies.example())
    set_policy("window_days = 45", "")

    page.reload()
    button(page, "Check and backtest").click()

    expect(page.locator("#conflict")).to_contain_text("45 days")
    assert flaws(page) == []
    button(page, "Replace version 2 with mine").click()
    expect(page.locator(".flash")).to_have_text("Policy version 3 is active.")


def test_a_mistyped_number_is_named_and_does_not_lift_the_window_or_the_fee(product, visit):
    set_policy('window_days = 30\n[[rules]]\nname = "Bulky"\nfee_percent = 10\nhold = true')
    product.serve()
    page = visit("admin", "/policy/edit")
    # The expected answer, 422, is an error in the browser's console.
    page = page.context.new_page()
    for path, label in (
        ("/policy/edit", "Time to ask for a refund"),
        (f"/policy/rules/{key_of('Bulky')}", "Fee, as a share"),
    ):
        page.goto(path)
        page.get_by_label(label).clear()
        page.get_by_label(label).press_sequentially("14-30")
        page.get_by_label(label).press("Enter")

        expect(page.get_by_role("alert")).to_contain_text(label)
        expect(page.get_by_label(label)).to_have_value("14-30")
