import pytest
from playwright.sync_api import expect

from support_agent.webhooks.endpoints import add_subscription
from tests.console.test_import_page import faults_of
from tests.setup.test_product_uploads import EXPORT
from tests.support import servers
from tests.support.shop import add_order, refund, set_policy
from tests.support.subscriber import Subscriber

TABS = ("", "/orders", "/email", "/widget", "/model", "/webhooks", "/subscriptions")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def look(page):
    """Light on a desktop, and dark on a phone."""
    for scheme, width in (("dark", 390), ("light", 1360)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 900})
        assert faults_of(page) == [], (page.url, scheme)


def add_a_webhook(page):
    page.goto("/setup/new-webhook")
    page.get_by_label("Name").fill("my shop")
    press(page, "Add the webhook")
    look(page)
    page.get_by_label("Name").fill("shop")
    press(page, "Add the webhook")
    press(page.locator(".secret"), "Copy")
    assert page.evaluate("navigator.clipboard.readText()").startswith("whsec_")
    look(page)
    press(page, "Send a test event")
    expect(page.locator("#events")).to_contain_text("A test, which changes nothing.")
    expect(page.locator("#secret")).to_have_count(0)
    look(page)


def add_a_subscription(page, desk):
    page.goto("/setup/new-subscription")
    page.get_by_label("Name").fill("desk")
    page.get_by_label("Address", exact=True).fill(desk.url)
    press(page, "Add the subscription")
    expect(page.locator("#id_url_error")).to_contain_text("is a private address")
    look(page)
    add_subscription("desk", desk.url, allow_private=True)
    page.goto("/setup/webhooks/desk")
    press(page, "Give it a new secret")
    desk.secret = page.locator("#secret").inner_text()
    refund()
    expect(page.locator("#events")).to_contain_text("Delivered")
    assert desk.events("refund.status_changed")
    look(page)
    page.locator("summary", has_text="Revoke").click()
    press(page, "Revoke desk")
    expect(page.locator("h2.kind")).to_contain_text("Revoked")


def upload_products(page):
    page.goto("/setup/orders")
    page.get_by_role("link", name="Upload products").click()
    look(page)
    page.get_by_label("File").set_input_files(EXPORT)
    press(page, "Upload and preview")
    expect(page.locator("#sample")).to_contain_text("Rain jacket")
    look(page)
    press(page, "Import")
    page.get_by_role("link", name="Back to setup").click()
    expect(page.locator("#uploads")).to_contain_text("Products: 3")


@pytest.mark.any_database
def test_setting_up_in_a_browser(product, visit, mail_server, stripe, complaints):
    port = servers.free_port()
    product.serve(
        port,
        SUPPORT_AGENT_URL=f"http://127.0.0.1:{port}",
        EMAIL_URL=f"smtp://127.0.0.1:{mail_server.port}",
    )
    page = visit("admin", "/setup")
    look(page)
    set_policy('[shop]\nname = "Fern & Co"')
    add_order()
    upload_products(page)
    press(page, "Check Stripe")
    page.goto("/setup/email")
    with mail_server.listening():
        press(page, "Send the test email")
        expect(page.locator("#sending")).to_contain_text("Passed")
    page.goto("/setup/widget")
    chat = page.frame_locator("#preview")
    chat.locator("textarea").first.fill("Hello")
    chat.locator("textarea").first.press("Enter")
    expect(page.locator("#used")).to_contain_text("The last chat began")
    add_a_webhook(page)
    with servers.serving(Subscriber()) as desk:
        add_a_subscription(page, desk)
    for tab in TABS:
        page.goto(f"/setup{tab}")
        look(page)
    # Chromium reports the two forms that were sent back with a mistake.
    complaints[:] = [text for text in complaints if "status of 422" not in str(text)]
