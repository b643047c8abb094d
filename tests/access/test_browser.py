import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.access.acting import PASSWORD, with_password
from tests.support import servers
from tests.support.openid_provider import OpenIDProvider
from tests.support.second_factor import enrol_in_browser, enter_code_in_browser
from tests.support.shop import user

pytestmark = pytest.mark.any_database

SCROLLS = (
    "[...document.querySelectorAll('html, main, .table')].some(e => e.scrollWidth > e.clientWidth)"
)


@pytest.fixture
def new_page(browser, product, complaints):
    contexts = []

    def open_page(path):
        contexts.append(browser.new_context(base_url=product.url))
        page = contexts[-1].new_page()
        page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).first.click()


def sign_in(page, name):
    page.get_by_label("Name or email").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")


def check(page, complaints):
    for scheme, width in (("dark", 390), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        for violation in Axe().run(page).response["violations"]:
            if violation["impact"] in ("serious", "critical"):
                complaints.append((page.url, violation["id"], violation["nodes"][0]["target"]))
        if page.evaluate(SCROLLS):
            complaints.append((page.url, "scrolls sideways"))


def invite_an_approver(admin, complaints):
    admin.goto("/people/invitations")
    check(admin, complaints)
    admin.get_by_label("Email").fill("bo@example.com")
    admin.get_by_label("Role").select_option("approver")
    admin.get_by_label("Currency").first.fill("USD")
    admin.get_by_label("Up to").first.fill("250")
    press(admin, "Invite")
    check(admin, complaints)
    link = admin.locator("#link").inner_text()
    admin.goto("/people/invitations")
    check(admin, complaints)
    return link


def test_a_colleague_joins_by_single_sign_on_and_has_to_turn_on_a_second_factor(
    product, new_page, complaints
):
    with_password("admin")
    with servers.serving(OpenIDProvider()) as provider:
        product.serve(**provider.env)
        admin = new_page("/people")
        check(admin, complaints)
        sign_in(admin, "admin")
        enrol_in_browser(admin)
        check(admin, complaints)
        admin.goto("/people")
        press(admin, "Require it")

        bo = new_page(invite_an_approver(admin, complaints))
        check(bo, complaints)
        bo.get_by_label("Name").fill("bo")
        bo.get_by_role("button", name="Continue with Acme ID").click()
        expect(bo.get_by_text("you need a second factor")).to_be_visible()
        check(bo, complaints)
        key = enrol_in_browser(bo)

        bo = new_page("/account")
        bo.get_by_role("button", name="Continue with Acme ID").click()
        bo.wait_for_url("**/sign-in/code")
        check(bo, complaints)
        enter_code_in_browser(bo, key)
        expect(bo.get_by_text("Up to 250.00 USD")).to_be_visible()
        check(bo, complaints)

    for path in [
        *("/people", f"/people/{user('bo').pk}", "/tokens/program", "/sign-in/reset"),
        *("/account/second-factor/off", "/account/recovery-codes/new", "/account/confirm"),
        "/tokens",
    ]:
        admin.goto(path)
        check(admin, complaints)
    press(admin, "Rotate")
    expect(admin.locator("#token")).to_contain_text("sa_")
    check(admin, complaints)
