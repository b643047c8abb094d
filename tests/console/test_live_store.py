"""What staff see of a live store, in the console and in their mail."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from audit.models import Entry
from orders.models import Action, Payout, Refund, ShopNote, Store
from orders.shopify.sync import sync_now
from support_agent.webhooks import shopify_events
from support_agent.webhooks.models import OutgoingEvent
from tests.console.reading import resolved_later, table, terms, words
from tests.orders.shopify.conftest import api  # noqa: F401
from tests.support.actions import act
from tests.support.shop import fresh, refund, signed_in, user, work
from tests.support.shopify_shop import synced

CALIFORNIA = {"line1": "7 Oak Avenue", "city": "Fresno", "region": "CA", "country": "US"}


@pytest.fixture
def store(api):  # noqa: F811
    user("approver")
    return api


def text_of(path, role="staff"):
    answer = signed_in(role).get(path)
    assert answer.status_code == 200
    return words(answer.text)


def log_of(request):
    return text_of(f"/admin/audit/stream/{request.stream_id}/change/", "auditor")


def mails(mailoutbox):
    work()
    return {message.subject: message.body for message in mailoutbox}


def test_with_no_store_the_page_says_how_to_connect_one(db):
    assert "No store is connected" in text_of("/shop")
    answer = signed_in("admin").post("/shop/sync", follow=True)
    assert "SHOPIFY_SHOP is not set" in answer.text
    assert not Store.objects.exists()


def test_a_wrong_setting_is_named(db, settings):
    settings.SHOPIFY_SHOP = "www.example.com"
    assert "SHOPIFY_SHOP must be" in text_of("/shop")


def test_the_page_shows_the_store_and_its_last_sync_and_webhook(store, client):
    shopify_events.set_up()
    order = store.add_order()
    assert terms(signed_in("staff").get("/shop").text)["Last sync"] == "None yet"
    sync_now()
    store.webhook("orders/updated", order).post(client, "/webhooks/shopify")
    asked = len(store.calls)

    page = signed_in("staff").get("/shop").text

    assert f"{store.name} Connected" in words(page)
    assert "None yet" not in page
    assert terms(page)["Scopes"] == "All granted"
    assert table(page)[1]["New"] == "1"
    assert len(store.calls) == asked


def test_the_page_shows_what_limits_the_connection(store):
    store.add_order()
    store.scopes.discard("write_returns")
    store.customer_data_level, store.version = 1, "2027-04"
    sync_now()

    page = text_of("/shop")

    assert "write_returns Returns are not recorded" in page
    assert "Shopify withholds customers' names" in page
    assert "API version 2027-04" in page
    assert "No webhooks are asked for" in page


def test_a_broken_connection_shows_on_every_page_until_it_works(store):
    store.fail("shop", 402)
    sync_now()
    assert "frozen for an unpaid bill" in text_of("/shop")
    assert "The connection to Shopify is not working" in text_of("/orders")

    sync_now()

    assert "not working" not in text_of("/orders")


def test_the_button_starts_a_sync(store):
    sync_now()
    order = store.add_order()

    assert "Sync queued" in signed_in("staff").post("/shop/sync", follow=True).text
    work()

    assert order.name in text_of("/orders")


def test_only_an_administrator_is_offered_the_switch_and_its_use_is_logged(store):
    assert "Switch supervised" not in text_of("/shop", "approver")

    signed_in("admin").post("/shop/supervise", {"supervised": "on"})
    signed_in("admin").post("/shop/supervise", {"supervised": "maybe"})

    assert Store.objects.get().supervised
    assert Entry.objects.get(kind="shop.supervised").actor == f"user:{user('admin').pk}"
    assert "admin switched supervised mode on" in text_of("/admin/audit/activity/", "auditor")


def test_an_order_shows_that_it_is_live_and_a_test_and_its_tags(store):
    order = synced(store.add_order(test=True, tags=["vip", "<b>"]))
    page = text_of(f"/orders/{order.pk}")
    assert "Test order Live in Shopify" in page
    assert all(tag in page.partition("Tags:")[2][:20] for tag in ("vip", "<b>"))


def test_what_shopify_is_carrying_out_is_nobodys_task(store, mailoutbox):
    order = synced(store.add_order())
    store.fail("orderCancel", 503, times=100)

    action = act("cancel_order", {"order_id": order.shop_id})

    assert action.status == "processing"
    assert "There is nothing to do in the shop" in text_of("/to-do")
    assert "Under way in Shopify" in text_of(f"/actions/{action.pk}")
    assert "In the shop:" not in text_of(f"/actions/{action.pk}")
    assert "Under way in Shopify" in text_of("/admin/audit/actions/", "auditor")
    assert "is being carried out in the live store" in log_of(action)
    assert mails(mailoutbox) == {}


def test_a_change_that_shopify_made_needed_no_person(store):
    action = act("cancel_order", {"order_id": synced(store.add_order()).shop_id})
    assert resolved_later().part == 1
    assert "The live store made the change." in log_of(action)


def test_staff_are_told_why_shopify_refused_a_change(store, mailoutbox):
    order = synced(store.add_order())
    store.fail("orderCancel", errors=[{"message": "It has an open return.", "code": "INVALID"}])

    action = act("cancel_order", {"order_id": order.shop_id})

    assert "It has an open return." in log_of(action)
    assert (
        "It has an open return." in mails(mailoutbox)[f"Cancellation {action.pk} needs attention"]
    )


def action_by_hand(store):
    order = synced(store.add_order())
    store.scopes.discard("write_orders")
    action = act("cancel_order", {"order_id": order.shop_id})
    store.scopes.add("write_orders")
    return action


def refund_by_hand(store):
    order = synced(store.add_order(delivered=True))
    store.scopes.discard("write_orders")
    made = refund(order.shop_id)
    store.scopes.add("write_orders")
    return made


def note_left(store):
    store.tax_rates = {"US-CA": "0.10"}
    order = synced(store.add_order())
    action = act("change_address", {"order_id": order.shop_id, "address": CALIFORNIA})
    return ShopNote.objects.get(request_id=action.pk)


def test_a_change_left_to_staff_is_listed_with_its_reason(store, mailoutbox, subscriber):
    action = action_by_hand(store)
    reason = action.reasons[0]["text"]

    assert f"It could not be done from here. {reason}" in text_of("/to-do")
    assert reason in log_of(action)
    subject = f"Cancellation {action.pk} is waiting to be done in the shop"
    assert reason in mails(mailoutbox)[subject]
    events = OutgoingEvent.objects.filter(type="action.status_changed").order_by("pk")
    told = [json.loads(event.body)["data"]["action"].get("platform") for event in events]
    assert told == ["shopify", None]

    signed_in("staff").post(f"/requests/{action.pk}/finish", {"outcome": "done"})

    assert fresh(action).status == Action.Status.SUCCEEDED


def test_a_refund_left_to_staff_is_listed_and_marked_as_paid(store, mailoutbox):
    made = refund_by_hand(store)
    reason, payout = made.reasons[0]["text"], Payout.objects.get()

    assert "In the shop: refund $20.00" in text_of("/to-do")
    assert reason in text_of("/to-do")
    assert "An approver marks it as paid" in text_of("/to-do")
    assert f'action="/payouts/{payout.pk}"' in signed_in("approver").get("/to-do").text
    assert f"so it was left to staff. {reason}" in log_of(made)
    assert reason in mails(mailoutbox)["A refund of 20.00 USD is waiting to be done in the shop"]

    signed_in("approver").post(f"/payouts/{payout.pk}", {"act": "mark_paid"})

    assert fresh(made).status == Refund.Status.SUCCEEDED
    assert "There is nothing to do in the shop" in text_of("/to-do")


def test_store_credit_left_to_staff_is_listed_and_marked_as_issued(store, mailoutbox):
    order = synced(store.add_order(delivered=True))
    store.store_credit_enabled = False

    made = refund(order.shop_id, everything=True, to="store_credit")

    assert "issue $20.00 of store credit" in text_of("/to-do")
    assert made.reasons[0]["text"] in text_of("/to-do")
    assert list(mails(mailoutbox)) == [
        "Store credit of 20.00 USD is waiting to be done in the shop"
    ]
    assert len(mailoutbox) == 1

    signed_in("staff").post(f"/requests/{made.pk}/finish", {"outcome": "done"})

    assert fresh(made).status == Refund.Status.SUCCEEDED


def test_a_tax_balance_is_listed_counted_mailed_and_marked_done(store, mailoutbox):
    note = note_left(store)

    assert "Collect 2.00 USD more" in text_of("/to-do")
    assert "To do 1 Refunds" in text_of("/orders")
    assert note.text in text_of(f"/orders/{note.order_id}")
    assert note.text in text_of(f"/to-do?q={note.order.number_key}")
    assert note.text not in text_of("/to-do?q=nobody")
    assert note.text in mails(mailoutbox)[f"{note.request_id} has left something to do in the shop"]

    for _ in range(2):
        signed_in("staff").post(f"/to-do/notes/{note.pk}")

    assert "There is nothing to do in the shop" in text_of("/to-do")
    assert log_of(Action.objects.get()).count("left to do is done") == 1


def test_a_note_that_is_done_before_its_mail_goes_sends_none(store, mailoutbox):
    signed_in("staff").post(f"/to-do/notes/{note_left(store).pk}")
    assert mails(mailoutbox) == {}


@pytest.mark.any_database
@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark")])
def test_the_pages_are_accessible_and_follow_a_sync(store, product, visit, width, scheme):
    note = note_left(store)
    action_by_hand(store)
    made = refund_by_hand(store)
    store.scopes -= {"read_all_orders", "read_merchant_managed_fulfillment_orders"}
    store.version = "2027-04"
    store.change(store.order(note.order.shop_id), tags=["vip", "wholesale"])
    product.serve()
    page = visit("admin", "/shop")
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=scheme)

    page.get_by_role("button", name="Sync now").click()
    expect(page.locator("#scopes")).to_contain_text("read_all_orders")

    found = []
    for path in ("/shop", "/to-do", f"/orders/{note.order_id}", f"/refunds/{made.pk}"):
        page.goto(path)
        violations = Axe().run(page).response["violations"]
        found += [(path, v["id"]) for v in violations if v["impact"] in ("serious", "critical")]
        overflowing = (
            "[...document.querySelectorAll('html, main, .table')]"
            ".some(e => e.scrollWidth > e.clientWidth)"
        )
        if page.evaluate(overflowing):
            found.append((path, "scrolls sideways"))
    assert found == []
