import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from django.test import Client

from orders import policies
from orders.models import PolicyVersion, Product
from orders.policy.format import parse_policy
from support_agent.console.policy.drafts import key_of
from support_agent.console.policy.pickers import MAX_OFFERED
from tests.console.reading import terms, words
from tests.support.factories import lines
from tests.support.random_policies import random_policy
from tests.support.shop import (
    add_order,
    every_stored_text,
    refund,
    set_policy,
    signed_in,
    triggers_off,
)

pytestmark = pytest.mark.usefixtures("db")

USD = '[limits.USD]\nautomatic = "100"\n'
RULES = "".join(f'[[rules]]\nname = "{name}"\nhold = true\n' for name in "ABC")


class Filled(HTMLParser):
    """What a browser would submit for the fields of a page."""

    def __init__(self, markup):
        super().__init__()
        self.data, self.tag, self.name = {}, "", ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        given, self.tag = dict(attributes), tag
        if tag in ("select", "textarea"):
            self.name = given["name"]
        elif tag == "option" and (self.name not in self.data or "selected" in given):
            self.data[self.name] = given["value"]
        elif tag == "input" and given["type"] != "checkbox":
            self.data[given["name"]] = given.get("value") or ""
        elif tag == "input" and "checked" in given:
            self.data.setdefault(given["name"], []).append(given["value"])

    def handle_data(self, text):
        if self.tag == "textarea":
            self.data[self.name] = text.removeprefix("\n").replace("\n", "\r\n")
        self.tag = ""


def fields(client, path):
    return Filled(client.get(path).text).data


def submit(client, path, changed=None, **more):
    return client.post(path, {**fields(client, path), **(changed or {}), **more})


def activate(client):
    assert submit(client, "/policy/review").status_code == 302
    return active()


def active():
    return policies.active_policy()[1]


def rule_path(name):
    return f"/policy/rules/{key_of(name)}"


@pytest.fixture
def admin(db):
    return signed_in("admin")


@pytest.mark.any_database
@pytest.mark.parametrize("seed", range(12))
def test_a_policy_survives_the_form_untouched_and_typed_into_an_empty_one(admin, seed):
    def meaning(policy):
        return replace(policy, actions={k: v for k, v in policy.actions.items() if v.automatic})

    original = parse_policy(policies.activate(random_policy(seed)).source)
    paths = ["/policy/edit", *(rule_path(rule.name) for rule in original.rules)]
    pages = [fields(admin, path) for path in paths]
    for path, page in zip(paths, pages, strict=True):
        assert admin.post(path, page).status_code == 302
    assert "You have changed nothing" in admin.get("/policy/review").text

    add_order()
    empty = {"base": policies.activate("").number}
    admin.post("/policy/edit", pages[0] | empty)
    for page in pages[1:]:
        assert admin.post("/policy/rules/new", page | empty).status_code == 302

    assert meaning(activate(admin)) == meaning(original)


def test_nothing_is_active_until_the_review_is_confirmed(admin):
    set_policy("# Ask Ann first\nwindow_days = 30", USD)
    add_order()
    refund()

    submit(admin, "/policy/edit", {"limits.USD.automatic": "50"})
    page = words(admin.get("/policy/review").text)

    assert "Before 100.00 USD After 50.00 USD" in page
    assert "Paid automatically, $79.00 → Held for approval, $79.00" in page
    assert policies.active_number() == 1
    assert activate(admin).limits["USD"].automatic == 5000
    assert policies.active_version().source.startswith("# Ask Ann first")
    assert "that are not active" not in admin.get("/policy").text


@pytest.mark.parametrize(
    ("name", "typed", "named"),
    [
        ("limits.USD.goodwill", "1,5", "up to (USD) : Write the amount like 1500.00"),
        ("limits.USD.automatic", "", "for one order, up to (USD) : Fill this in too"),
        ("window_days", "-1", "Time to ask for a refund (days) :"),
        ("shop.hours.monday", "17:00-09:00", "Monday : Write the hours like"),
        ("shop.closed", "Christmas", "Holidays : “Christmas” is not a date"),
        ("shop.name", "x" * 81, "Shop name :"),
    ],
)
def test_a_mistake_is_named_and_what_was_typed_is_kept(admin, name, typed, named):
    set_policy(limits=USD)
    sent = {name: typed, "returns.instructions": "Post <it>", "limits.USD.waived": "9"}

    page = submit(admin, "/policy/edit", sent)

    assert page.status_code == 422
    assert named in words(page.text)
    assert Filled(page.text).data.items() >= sent.items()


@pytest.mark.parametrize(
    ("sent", "named"),
    [
        ({"name": "A", "deny": "True"}, "Another rule has this name"),
        ({"name": "New"}, "The rule does nothing"),
        ({"name": "New", "fee.USD": "5"}, "Fixed fee (EUR) : Give an amount in each currency"),
        ({"name": "New", "deny": "True", "says": "x" * 100_000}, "at most 100,000 bytes"),
    ],
)
def test_a_mistake_in_a_rule_is_named_and_its_ticks_are_kept(admin, sent, named):
    set_policy(RULES, USD + USD.replace("USD", "EUR"))

    page = submit(admin, "/policy/rules/new", {**sent, "when.category": ["Rugs"]})

    assert named in words(page.text)
    assert Filled(page.text).data["when.category"] == ["Rugs"]


@pytest.mark.parametrize(
    ("verb", "name", "order"),
    [("up", "C", "ACB"), ("down", "A", "BAC"), ("remove", "B", "AC"), ("up", "A", "ABC")],
)
def test_rules_are_moved_and_removed_without_losing_what_was_typed(admin, verb, name, order):
    set_policy(RULES, USD)

    submit(admin, "/policy/edit", act=f"{verb}:{key_of(name)}", window_days="9")
    policy = activate(admin)

    assert "".join(rule.name for rule in policy.rules) == order
    assert policy.window_days == 9


def test_a_common_rule_is_added_only_when_it_is_saved(admin):
    path = submit(admin, "/policy/edit", act="add:Final sale").url
    assert "You have changed nothing" in admin.get("/policy/review").text

    submit(admin, path)

    assert activate(admin).rules[0].when.final_sale


def test_a_new_currency_asks_for_the_amounts_that_rules_need(admin):
    set_policy('[[rules]]\nname = "A"\nfee = { USD = "5" }', USD)
    path = submit(admin, "/policy/edit", act="currency", currency="EUR").url
    page = fields(admin, path) | {"limits.EUR.automatic": "80"}

    assert "Rule “A”: fixed fee (EUR) : Fill" in words(admin.post("/policy/edit", page).text)
    admin.post("/policy/edit", page | {"rules.0.fee.EUR": "4"})

    assert activate(admin).rules[0].fee == {"USD": 500, "EUR": 400}


def test_among_thousands_of_products_a_few_are_offered_and_any_is_found(admin):
    Product.objects.bulk_create(Product(shop_id=f"p{n}", name=f"Café {n}") for n in range(3000))
    search = {"search-product": "cafe 2999", "when.product": ["p7"]}

    assert admin.get("/policy/rules/new").text.count('name="when.product"') == MAX_OFFERED
    found = admin.post("/policy/choices/product", search).text
    assert words(found) == "Café 7 (p7) Café 2999 (p2999)"
    assert Filled(found).data == {"when.product": ["p7"]}


def test_a_rule_with_more_products_than_a_request_can_carry_is_still_edited(admin):
    ids = [f"p{n}" for n in range(1500)]
    set_policy(f'[[rules]]\nname = "A"\nhold = true\nwhen = {{ product = {ids} }}', USD)
    page = fields(admin, rule_path("A"))
    page["when.product"].remove("p0")

    admin.post(rule_path("A"), page)

    assert activate(admin).rules[0].when.product == set(ids[1:])


def test_a_mistyped_category_is_warned_of_in_every_view_and_not_called_valid(admin):
    add_order(lines=lines("10", category="Furniture"))
    source = set_policy('[[rules]]\nname = "A"\ndeny = true\nwhen.category = "furnture"').source

    pages = [admin.get(path) for path in ("/policy", "/policy/edit", "/policy/review")]
    for page in [*pages, admin.post("/policy", {"source": source})]:
        assert "Did you mean “Furniture”?" in page.text
        assert ">Valid<" not in page.text


def test_an_order_is_tried_under_both_policies_and_nothing_is_stored(admin):
    set_policy(limits=USD)
    add_order(lines=lines("40", category="Furniture"))
    source = f'window_days = 30\n{USD}[[rules]]\nname = "Bulky"\nfee_percent = 10'
    sent, before = {"source": source, "order": "a-8821"}, every_stored_text()

    def tried(**more):
        return words(admin.post("/policy/try", sent | more).text)

    assert "Now Paid automatically $40.00 New Paid automatically $36.00" in tried()
    assert "New Refused The order was delivered 31 days ago" in tried(days="31")
    assert tried(order="nope") == "There is no order 'nope'."
    assert every_stored_text() == before


def test_the_form_does_not_silently_undo_a_version_activated_since_it_was_opened(admin):
    set_policy("window_days = 30", USD)
    opened = fields(admin, "/policy/edit")
    set_policy("window_days = 45", USD)

    admin.post("/policy/edit", opened | {"delivery_days": "3"})
    page = words(admin.get("/policy/review").text)

    assert "take its place. Returns · Time to ask for a refund Before 30 days" in page
    assert "Replace version 2 with mine" in page
    assert activate(admin).window_days == 30


def test_a_version_activated_after_the_review_stops_the_form_and_keeps_the_draft(admin):
    submit(admin, "/policy/edit", window_days="10")
    reviewed = fields(admin, "/policy/review")
    set_policy("window_days = 45")

    page = admin.post("/policy/review", reviewed)

    assert page.status_code == 409
    assert active().window_days == 45
    assert fields(admin, "/policy/edit")["window_days"] == "10"


def test_a_draft_edited_in_another_tab_is_reviewed_again(admin):
    submit(admin, "/policy/edit", window_days="10")
    reviewed = fields(admin, "/policy/review")
    submit(admin, "/policy/edit", window_days="20")

    assert "Not activated" in admin.post("/policy/review", reviewed).text
    assert policies.active_version() is None


def test_the_advanced_view_does_not_silently_undo_another_version(admin):
    set_policy("window_days = 30")
    opened = fields(admin, "/policy/advanced") | {"source": "window_days = 10"}
    checked = Filled(admin.post("/policy", opened).text).data
    set_policy("window_days = 45")

    refused = admin.post("/policy", checked | {"act": "activate"})

    assert refused.status_code == 409
    assert "Before 30 days from delivery After 45 days" in words(refused.text)
    assert active().window_days == 45
    admin.post("/policy", Filled(refused.text).data | {"act": "activate"})
    assert active().window_days == 10


def test_the_shops_page_works_with_no_policy_and_sets_no_terms(admin):
    submit(admin, "/policy/shop")
    assert policies.active_version() is None

    submit(admin, "/policy/shop", {"shop.name": "Ours", "shop.hours.monday": "9:00-17:00"})

    assert active().shop.name == "Ours"
    assert list(active().shop.hours) == ["monday"]
    assert not active().has_terms


def test_the_shops_page_keeps_terms_that_were_changed_meanwhile(admin):
    opened = fields(admin, "/policy/shop")
    set_policy("window_days = 45")

    admin.post("/policy/shop", opened | {"shop.name": "Ours"})

    assert active().shop.name == "Ours"
    assert active().window_days == 45


def test_the_shops_page_asks_before_replacing_someone_elses_name(admin):
    opened = fields(admin, "/policy/shop")
    submit(signed_in("admin", "other"), "/policy/shop", {"shop.name": "Theirs"})

    refused = admin.post("/policy/shop", opened | {"shop.name": "Ours"})

    assert refused.status_code == 409
    assert active().shop.name == "Theirs"
    admin.post("/policy/shop", Filled(refused.text).data)
    assert active().shop.name == "Ours"


def test_an_altered_row_reaches_no_form_and_only_a_review_ends_the_hold(admin):
    set_policy("window_days = 30")
    with triggers_off():
        PolicyVersion.objects.update(source="window_days = 999")

    assert fields(admin, "/policy/edit")["window_days"] == "30"
    assert submit(admin, "/policy/shop", {"shop.name": "Ours"}).status_code == 422
    assert activate(admin).window_days == 30
    assert not policies.is_altered()


def test_an_earlier_version_is_restored_through_a_review_or_discarded(admin):
    first = set_policy("window_days = 30")
    set_policy("window_days = 45")

    admin.post("/policy/restore/1")
    admin.post("/policy/discard")
    assert fields(admin, "/policy/edit")["window_days"] == "45"
    admin.post("/policy/restore/1")
    activate(admin)

    assert policies.active_version().source == first.source


def test_staff_read_the_policy_in_plain_words():
    policies.activate(policies.example())

    page = signed_in("staff").get("/policy").text

    assert terms(page)["Time to ask for a refund"] == "30 days from delivery"
    assert "When the item is final sale: refuse the refund." in page
    assert not re.search("/policy/(edit|advanced)", page)


@pytest.mark.any_database
def test_only_an_administrator_edits():
    pages = ["edit", "rules/new", "rules/x", "review", "shop"]
    routes = [("GET", path) for path in [*pages, "advanced"]]
    routes += [("POST", path) for path in [*pages, "try", "choices/tier", "discard", "restore/1"]]
    clients = {role: signed_in(role) for role in ("staff", "approver", "auditor", "admin")}

    for method, path in routes:
        answers = {role: c.generic(method, f"/policy/{path}") for role, c in clients.items()}
        assert [role for role, a in answers.items() if a.status_code != 403] == ["admin"], path
        assert Client().generic(method, f"/policy/{path}").url.startswith("/sign-in")


def test_every_version_is_on_a_page_of_the_list(admin):
    for days in range(21):
        policies.activate(f"window_days = {days}")

    assert "page=2" in admin.get("/policy").text
    assert [each.number for each in admin.get("/policy?page=2").context["page"]] == [1]
