"""What people type is kept for them, shown to nobody else, and acted on only when they say so."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from orders import policies
from support_agent.conversations import staff_actions
from support_agent.conversations.models import Conversation
from tests.console.test_browser import button
from tests.support.shop import Chat, add_order, set_policy, signed_in, user

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.any_database]


def sign_in(page, name):
    """Carry on in the same browser, with a new session."""
    session = signed_in("staff", name).cookies["sessionid"].value
    origin = page.evaluate("location.origin")
    page.context.add_cookies([{"name": "sessionid", "value": session, "url": origin}])


def test_an_edited_policy_is_kept_until_it_is_active_or_discarded(product, visit):
    first = set_policy("window_days = 30")
    product.serve()
    page = visit("admin", "/policy/advanced")
    editor = page.get_by_label("The policy, in TOML")

    editor.fill("window_days = 10")
    button(page, "Pause automatic refunds").click()
    expect(page.locator("#paused")).to_be_visible()
    expect(editor).to_have_value("window_days = 10")

    page.get_by_role("link", name="Version 1").click()
    expect(editor).to_have_value(first.source)
    page.goto("/policy/advanced")
    button(page, "Check and backtest").click()
    expect(button(page, "Activate")).to_be_visible()
    editor.fill("window_days = 20")
    expect(page.locator("#outdated")).to_be_visible()
    button(page, "Activate").click()
    expect(page.get_by_role("alert")).to_contain_text("Not activated")
    assert policies.active_version() == first

    button(page, "Activate").click()
    expect(page.locator(".flash")).to_have_text("Policy version 2 is active.")
    assert policies.active_version().source == "window_days = 20"
    policies.activate("window_days = 25")
    page.reload()
    expect(editor).to_have_value("window_days = 25")

    editor.fill("window_days = 1")
    button(page, "Discard edits").click()
    page.reload()
    expect(editor).to_have_value("window_days = 25")


def test_a_button_that_changed_nothing_says_so():
    source, client = set_policy().source, signed_in("admin")
    policies.set_paused(True, by=user("approver"))

    same = {"act": "activate", "source": source, "checked": source}
    assert "so nothing changed" in client.post("/policy", same, follow=True).text
    assert "already been paused" in client.post("/policy/pause", follow=True).text


def test_a_draft_is_for_its_author_until_they_sign_out(product, visit):
    path = f"/conversations/{Chat().id}"
    product.serve()
    page = visit("staff", path)
    box = page.get_by_label("Message", exact=True).first

    box.fill("Kept through an expiry")
    Session.objects.all().delete()
    page.reload()
    expect(button(page, "Sign in")).to_be_visible()
    sign_in(page, "staff")
    page.goto(path)
    expect(box).to_have_value("Kept through an expiry")

    # The page stays open while someone else signs in.
    sign_in(page, "bob")
    expect(page.locator(".account .name")).to_have_text("bob")
    expect(box).to_have_value("")

    box.fill("Gone at sign-out")
    page.locator(".account summary").click()
    button(page, "Sign out").click()
    page.wait_for_url("**/sign-in")
    assert "Gone" not in page.evaluate("JSON.stringify(sessionStorage)")


@pytest.mark.parametrize("address", ["/sign-out", "/admin/logout/"])
def test_either_way_of_signing_out_ends_the_drafts_in_every_tab(address):
    client = signed_in("admin")
    before = client.get("/").context["draft_prefix"]()

    client.post(address)
    client.force_login(user("admin"), "django.contrib.auth.backends.ModelBackend")

    assert not before.startswith(client.get("/").context["draft_prefix"]())


def test_a_reload_keeps_the_chosen_customer(product, visit):
    for key in ("U-1", "U-2"):
        add_order(id=f"A{key}", customer__id=key)
    product.serve()
    page = visit("staff", "/conversations/new")
    page.get_by_label("Customer").fill("maya chen")
    page.get_by_label("u-2@example.com").check()
    page.get_by_label("Message").fill("Where is it?")

    # A draft about one customer must not appear in a conversation opened for another.
    page.goto("/conversations/new?customer=U-1")
    expect(page.get_by_label("u-1@example.com")).to_be_checked()
    expect(page.get_by_label("Message")).to_have_value("")

    page.goto("/conversations/new")
    page.reload()
    expect(page.get_by_label("u-2@example.com")).to_be_checked()
    button(page, "Send").click()
    expect(page.locator("#case-title")).to_contain_text("Maya Chen")
    assert Conversation.objects.get().customer.shop_id == "U-2"
    page.goto("/conversations/new")
    expect(page.get_by_label("Customer")).to_have_value("")


def test_the_assignee_changes_only_with_the_button(product, visit, complaints):
    chat, ann = Chat(), user("ann", "staff")
    product.serve()
    page = visit("staff", f"/conversations/{chat.id}")
    choice = page.get_by_label("Assigned to")

    choice.press("ArrowDown")
    # A live refresh that redraws the list keeps the choice.
    user("zed", "staff")
    staff_actions.close(chat.id, by=ann)
    expect(choice).to_contain_text("zed")
    expect(choice).to_have_value("ann")
    assert Conversation.objects.get().assignee is None
    button(page, "Assign").click()
    expect(page.locator(".flash")).to_have_text("Assigned to ann.")

    # A long paste is refused with the reason, where `maxlength` would cut it off unseen.
    page.locator("textarea").fill("x" * 10_001)
    button(page, "Send reply").click()
    expect(page.locator("[data-error]")).to_contain_text("at most 10,000 characters")
    complaints.clear()


def test_an_assignee_who_can_no_longer_take_conversations_is_still_shown():
    chat, ann = Chat(), user("ann", "staff")
    staff_actions.assign(chat.id, to=ann, by=ann)
    ann.groups.clear()

    assert '"ann" selected' in signed_in("staff").get(f"/conversations/{chat.id}").text
