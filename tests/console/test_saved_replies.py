import pytest
from django.urls import reverse

from support_agent.console import saved_replies
from support_agent.console.models import SavedReply
from support_agent.conversations.models import Conversation
from tests.console.acting import Desk, read
from tests.console.reading import words
from tests.support.pictures import Thread
from tests.support.shop import add_order, refund, set_policy, signed_in, work

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.any_database]

ADDRESS = {"line1": "1 Main St", "city": "Springfield", "country": "US"}
PARCEL = {
    "id": "1",
    "carrier": "UPS",
    "tracking_number": "1Z99",
    "tracking_url": "https://ups.example/1Z99",
    "status": "in_transit",
    "expected_at": "2027-01-05T12:00:00Z",
}


def save(text, title="Parcel", path="/saved-replies"):
    return signed_in("staff").post(path, {"title": title, "text": text})


def filled_in(text, thread, order):
    SavedReply.objects.all().delete()
    assert save(text).status_code == 302
    address = f"/conversations/{thread.id}/saved/{SavedReply.objects.get().pk}"
    return signed_in("staff").get(address, {"order": order.pk}).json()


def test_staff_add_change_and_delete_a_saved_reply():
    save("Hello {first_name},\r\nthanks.")
    saved = SavedReply.objects.get()
    assert saved.text == "Hello {first_name},\nthanks."
    assert "Another saved reply has this title" in save("Again").text

    save("Hi", "<b>Greeting</b>", f"/saved-replies/{saved.pk}")
    assert "<b>Greeting</b>" in Desk(Thread()).look()

    signed_in("staff").post(f"/saved-replies/{saved.pk}/delete")
    assert "None yet" in read("/saved-replies")


@pytest.mark.parametrize(
    "wrong", ["{order_numbr}", "{{order_number}}", "{ first_name }", "{order.customer}", "{"]
)
def test_an_unknown_placeholder_is_named_and_the_text_is_kept(wrong):
    answer = save(f"Dear customer, {wrong}")

    assert answer.status_code == 422
    assert f"{wrong} is not a placeholder" in words(answer.text)
    assert "Dear customer" in answer.text
    assert not SavedReply.objects.exists()


def test_the_limits_are_named(monkeypatch):
    monkeypatch.setattr(saved_replies, "MAX_SAVED", 1)

    assert "at most 10000 characters" in save("x" * 10_001).text
    assert "at most 80 characters" in save("Hi", "x" * 81).text
    assert "Null characters" in save("a\0b").text
    save("One")
    assert "Delete one first" in save("Two", "Second").text


def test_every_placeholder_is_filled_in():
    set_policy('[shop]\nname = "Lumen"')
    order = add_order(
        shipping_address=ADDRESS,
        shipments=[PARCEL],
        placed_at="2026-12-01T12:00:00Z",
        delivered_at="2026-12-04T12:00:00Z",
    )
    refund()
    work()
    text = "\n".join(f"{{{name}}}" for name in saved_replies.PLACEHOLDERS)

    filled = filled_in(text, Thread("chat", order.customer), order)

    assert filled["problem"] == ""
    assert filled["text"].splitlines() == [
        *("Maya Chen", "Maya", "A-8821", "delivered", "1 December 2026"),
        *("1 × Wireless headphones", "79.00 USD", "79.00 USD"),
        *("1 Main St, Springfield, United States", "UPS", "1Z99", "https://ups.example/1Z99"),
        *("5 January 2027", "4 December 2026", "Lumen", "staff"),
    ]


def test_a_missing_fact_is_pointed_out_and_its_placeholder_is_never_sent():
    order = add_order()
    chat = Thread("chat", order.customer)

    filled = filled_in("Track {order_number} at {tracking_link}", chat, order)

    assert filled["text"] == "Track A-8821 at {tracking_link}"
    assert "Nothing is on record for {tracking_link}" in filled["problem"]
    assert "still has {tracking_link}" in Desk(chat).write(filled["text"]).text
    assert chat.told == []
    assert Desk(chat).write("Braces {like these} are only text").status_code == 204


def test_nobody_gets_the_facts_of_an_order_that_is_not_proved_theirs():
    order = add_order()
    other = add_order(id="B", customer__id="U-2", customer__name="Bo Ng").customer
    visitor = Thread("email", visitor_email=order.customer.email)
    Conversation.objects.update(order=order)
    text = "{customer_name} {order_total}"

    assert filled_in(text, visitor, order)["text"] == text
    assert filled_in(text, Thread("chat", other), order)["text"] == "Bo Ng {order_total}"


def test_the_list_is_paged(db):
    SavedReply.objects.bulk_create(SavedReply(title=f"Reply {n:02}", text="Hi") for n in range(31))
    client = signed_in("staff")

    assert "Reply 30" not in client.get(reverse("saved_replies")).text
    assert "Reply 30" in client.get(reverse("saved_replies"), {"page": 2}).text
