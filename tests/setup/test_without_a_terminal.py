"""A new shop's first month, in a browser alone.

Only the installer's two steps happen outside it: adding an administrator and starting the server.
"""

import csv

import pytest
from playwright.sync_api import expect

from support_agent.access.accounts import add_user
from tests.access.test_browser import new_page  # noqa: F401
from tests.support.product import command
from tests.support.second_factor import code_for, enter_code_in_browser

PASSWORD = "ferns like a shady corner"
ORDERS = b"""order_id,status,currency,email,item,category,quantity,unit_price,paid
F-1,delivered,USD,ada@example.com,Gift card,Gift cards,1,40.00,40.00
F-2,delivered,USD,ben@example.com,Desk lamp,Lighting,1,35.00,35.00
F-3,delivered,USD,cy@example.com,Floor lamp,Lighting,1,180.00,180.00
"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def go_to(page, section):
    page.get_by_role("navigation", name="Main").get_by_role("link", name=section).click()


def from_own_menu(page, entry):
    page.locator(".account summary").click()
    page.locator(".account").get_by_text(entry).click()


def download(page, control, folder):
    with page.expect_download() as started:
        control.click()
    started.value.save_as(file := folder / started.value.suggested_filename)
    return file


def sign_in(page, name, password):
    page.get_by_label("Name or email").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def name_the_shop(admin):
    follow(admin, "See what is left")
    follow(admin, "Open: The shop’s name and hours")
    admin.get_by_label("Shop name").fill("Fern & Co")
    for day in ("Monday", "Tuesday"):
        admin.get_by_label(day).fill("09:00-17:00")
    press(admin, "Save")
    expect(admin.locator(".flash")).to_be_visible()
    go_to(admin, "Setup")
    expect(admin.locator("#step-shop")).to_contain_text("Fern & Co, open 2 of 7 days")


def upload_orders(admin):
    follow(admin, "Open: Connect or upload")
    follow(admin, "Upload orders")
    file = {"name": "orders.csv", "mimeType": "text/csv", "buffer": ORDERS}
    admin.get_by_label("File").set_input_files(file)
    press(admin, "Upload and preview")
    press(admin, "Import")
    follow(admin, "See the orders")
    expect(admin.locator("tbody tr")).to_have_count(3)


def invite_an_approver(admin):
    go_to(admin, "Setup")
    follow(admin, "Open: The team")
    follow(admin, "Invite someone")
    admin.get_by_label("Email").fill("bo@example.com")
    admin.get_by_label("Role").select_option("approver")
    press(admin, "Invite")
    return admin.locator("#link").inner_text()


def join_with_a_second_factor(bo):
    bo.get_by_label("Name").fill("bo")
    bo.get_by_label("Password").fill(PASSWORD)
    bo.get_by_label("The same again").fill(PASSWORD)
    press(bo, "Create my account")
    from_own_menu(bo, "Your account")
    follow(bo, "Set up")
    key = bo.locator("#key").inner_text()
    bo.get_by_label("Code", exact=True).fill(code_for(key))
    press(bo, "Turn on")
    expect(bo.get_by_role("heading", name="Recovery codes")).to_be_visible()

    from_own_menu(bo, "Sign out")
    sign_in(bo, "bo", PASSWORD)
    enter_code_in_browser(bo, key, step=1)
    expect(bo.locator(".account .name")).to_have_text("bo")


def set_a_policy_that_refuses_gift_cards(admin):
    go_to(admin, "Setup")
    follow(admin, "Open: The policy")
    follow(admin, "Edit the policy")
    admin.get_by_label("Refund automatically").fill("100")
    press(admin, "Add a rule")
    admin.get_by_label("Name of the rule").fill("No gift cards")
    admin.get_by_label("Gift cards").check()
    admin.get_by_label("Refusing").select_option(label="Refuse the refund")
    press(admin, "Save rule")
    press(admin, "Review changes")
    press(admin, "Activate")
    expect(admin.locator(".flash")).to_have_text("Policy version 2 is active.")


def skip_the_other_steps(admin):
    go_to(admin, "Setup")
    press(admin, "Skip: Email")
    expect(admin.locator("#step-email")).to_contain_text("Skipped")
    press(admin, "Skip: The chat widget")
    expect(admin.get_by_text("Your shop is set up.")).to_be_visible()
    go_to(admin, "Inbox")
    expect(admin.get_by_role("heading", name="New conversation")).to_be_visible()
    expect(admin.locator("#unfinished")).to_have_count(0)


def quote(page, order, item):
    go_to(page, "Orders")
    follow(page, order)
    follow(page, "Refund")
    page.get_by_label(item).fill("1")
    return page.locator("#quote")


def ask_for_refunds(admin):
    refused = quote(admin, "F-1", "Gift card")
    expect(refused).to_contain_text("Not allowed")
    press(admin, "Record the request, for an approver to override")
    expect(admin.locator(".item.denial")).to_contain_text("Policy version 2 · No gift cards")

    expect(quote(admin, "F-2", "Desk lamp")).to_contain_text("Within policy")
    press(admin, "Confirm refund")
    expect(admin.locator("[data-refund=processing]")).to_be_visible()

    expect(quote(admin, "F-3", "Floor lamp")).to_contain_text("Will need approval")
    press(admin, "Ask for approval")
    expect(admin.locator("[data-refund=needs_approval]")).to_be_visible()


def approve_and_pay(bo):
    """Uploaded orders name no gateway, so a person pays their refunds in the shop."""
    go_to(bo, "Approvals")
    bo.get_by_role("button", name="Approve").click()
    expect(bo.get_by_text("Nothing is waiting for approval")).to_be_visible()
    for order in ("F-2", "F-3"):
        go_to(bo, "Refunds")
        bo.get_by_role("link", name="Needs attention").click()
        follow(bo.get_by_role("row", name=order), "Waiting to be paid by hand")
        bo.get_by_label("Reference").fill(f"bank-{order}")
        press(bo, "Mark as paid")
        expect(bo.locator("[data-refund=succeeded]")).to_be_visible()


def close_the_month(bo, folder):
    go_to(bo, "Report")
    bo.get_by_role("navigation", name="Months").get_by_role("link").last.click()
    expect(bo.locator("#totals b")).to_have_text("$215.00")
    file = download(bo, bo.get_by_role("link", name="Export CSV"), folder)
    rows = csv.DictReader(file.read_text("utf-8-sig").splitlines())
    columns = ("order_id", "amount", "gateway_id", "approved_by")
    assert sorted([row[name] for name in columns] for row in rows) == [
        ["F-2", "35.00", "bank-F-2", ""],
        ["F-3", "180.00", "bank-F-3", "bo"],
    ]


def review_a_sample(admin, folder):
    go_to(admin, "Admin")
    follow(admin.locator("#content"), "Refunds")
    admin.get_by_label("Sample size").fill("2")
    press(admin, "Draw a sample")
    follow(admin, "Review the next")
    for done, verdict in enumerate(("Sign off", "Flag")):
        expect(admin.locator("#sample")).to_contain_text(f"{done} of 2 reviewed")
        admin.get_by_label("Note").fill("Checked against the policy")
        press(admin, verdict)
    expect(admin.locator("#reviewed")).to_contain_text("2 of 2 reviewed, 1 flagged")
    return download(admin, admin.get_by_role("button", name="Export with proof"), folder)


def public_key(admin):
    follow(admin.locator("#nav-sidebar"), "Status")
    return admin.locator("#checkpoint code").inner_text()


@pytest.mark.any_database
def test_from_an_empty_install_to_evidence_that_verifies(product, new_page, tmp_path):  # noqa: F811
    password = add_user("ann", "admin").password
    product.serve(SUPPORT_AGENT_SEAL_SECONDS="0.5")
    admin = new_page("/")
    sign_in(admin, "ann", password)

    name_the_shop(admin)
    upload_orders(admin)
    bo = new_page(invite_an_approver(admin))
    join_with_a_second_factor(bo)
    set_a_policy_that_refuses_gift_cards(admin)
    skip_the_other_steps(admin)
    ask_for_refunds(admin)
    approve_and_pay(bo)
    close_the_month(bo, tmp_path)
    bundle, key = review_a_sample(admin, tmp_path), public_key(admin)

    # An outsider has the file and the key, and none of the shop's data.
    elsewhere = {"SUPPORT_AGENT_HOME": str(tmp_path / "outsider"), "DATABASE_URL": ""}
    verified = command("audit_verify", "--bundle", bundle, "--key", key, env=elsewhere)
    assert verified.returncode == 0, verified.stderr
    assert "The bundle verifies" in verified.stdout
    assert "Flagged: 1" in verified.stdout
