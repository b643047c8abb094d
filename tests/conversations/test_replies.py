"""Who may say yes, what reaches the customer, and who is left waiting."""

from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
import time_machine
from django.db import transaction
from PIL import Image

from audit import log
from orders.errors import Conflict, InvalidRequest, NotFound
from orders.models import Refund
from orders.policy.format import parse_policy
from orders.policy.tables import PolicyError
from support_agent.conversations import (
    intake,
    photos,
    replies,
    runner,
    staff_actions,
    staff_replies,
    summaries,
)
from support_agent.conversations.limits import Limit
from support_agent.conversations.models import Conversation, Photo, Reply
from support_agent.conversations.opening_hours import expectation
from tests.support.messages_api import Says, text, use
from tests.support.shop import Api, add_order, approve, at_once, later, set_policy, user, work

ASK = "Please refund everything in order A-8821"
EMAIL = {"email": 1}
AUTOMATIC = '[replies]\nemail = "automatic"\n'


class Thread:
    def __init__(self, channel, customer=None):
        with transaction.atomic():
            self.id = intake.open_conversation(channel, "Hello", customer=customer).pk
        self.via = EMAIL if channel == "email" else None

    def say(self, words, **more):
        intake.add_message(self.id, words, via=self.via, **more)
        runner.work_on(self.id)

    def ask_agent(self, words):
        intake.add_aside(self.id, words, by=user())
        runner.work_on(self.id)

    @property
    def row(self):
        return Conversation.objects.get(pk=self.id)

    @property
    def told(self):
        return list(filter(None, map(replies.text_of, log.read(self.id))))

    @property
    def statuses(self):
        return [reply.status for reply in self.row.replies.all()]


@pytest.fixture
def customer(db):
    set_policy(AUTOMATIC)
    return add_order().customer


def test_a_channel_that_names_no_customer_gets_a_visitor(customer, claude):
    claude.script = [
        Says([use("get_order", {"order_id": "A-8821"})]),
        Says([text("Please sign in.")]),
    ]
    thread = Thread("chat")

    thread.say("Where is order A-8821?")

    offered = {tool["name"] for tool in claude.requests[0]["tools"]}
    assert offered == {"hand_off", "find_products", "search_help", "read_more"}
    assert [entry.kind for entry in log.read(thread.id)].count("tool.refused") == 1
    assert not thread.row.orders.exists()


def test_the_rules_ask_a_visitor_to_sign_in_and_pass_a_strangers_email_on(customer):
    chat, email = Thread("chat"), Thread("email")

    for thread in (chat, email):
        thread.say(ASK)

    assert ("signed in" in chat.told[0], chat.row.waiting_since) == (True, None)
    assert email.row.waiting_since
    assert "A-8821" not in chat.told[0] + email.told[0]


def test_a_yes_by_email_counts_only_with_the_offers_token(customer):
    thread = Thread("email", customer)
    thread.say(ASK)
    first = thread.row.offer_id

    thread.say("Yes")
    thread.say("Yes", answers_offer=first)
    assert not Refund.objects.exists()

    thread.say("Yes", answers_offer=thread.row.offer_id)
    assert Refund.objects.get().status == "succeeded"


def hold_a_refund(customer):
    set_policy(AUTOMATIC, limits="")
    held = Thread("chat", customer)
    call = intake.clean_call(
        "refund", {"order_id": "A-8821", "reason": "other", "everything": True}
    )
    intake.add_button(held.id, "Refund it", call)
    runner.work_on(held.id)
    held.say("Yes")
    return Says([use("withdraw", {"request_id": Refund.objects.get().pk})])


def test_an_email_into_a_chat_is_not_proved_by_a_later_chat_message(customer, claude):
    claude.script = [hold_a_refund(customer), Says([text("Hello.")])]
    thread = Thread("chat", customer)

    intake.add_message(thread.id, "Never mind", via=EMAIL)
    thread.say("Hello")

    assert "withdraw" in thread.told[0].lower()
    assert Refund.objects.get().status == "needs_approval"


@pytest.mark.parametrize("channel", ["chat", "email"])
def test_the_model_sees_the_risk_only_when_it_answers_staff(customer, claude, channel):
    for _ in range(2):
        claude.script += [Says([use("fraud_check", {"order_id": "A-8821"})]), Says([text("No.")])]
    thread = Thread(channel, customer)

    thread.say("What is my fraud score?")
    thread.ask_agent("What is their fraud score?")

    calls = summaries.conversation_json(thread.id)["tool_calls"]
    public, staff = (call["outcome"]["result"] for call in calls)
    assert set(public) == {"order_id", "note"}
    assert staff["level"] == "low"


def test_withdrawing_by_email_needs_a_yes(customer, claude):
    claude.script = [hold_a_refund(customer)]
    thread = Thread("email", customer)

    thread.say("Never mind")
    assert Refund.objects.get().status == "needs_approval"

    thread.say("Yes", answers_offer=thread.row.offer_id)
    assert Refund.objects.get().status == "canceled"


def test_the_agents_email_waits_as_a_draft_and_its_offer_runs_from_sending(customer):
    set_policy()
    thread = Thread("email", customer)
    thread.say(ASK)
    draft = Reply.objects.get()
    assert (draft.status, draft.due_at, bool(thread.row.waiting_since)) == ("draft", None, True)

    with later(days=3):
        staff_replies.send_draft(thread.id, draft.seq, by=user())
        assert thread.row.waiting_since is None
        intake.confirm_offer(thread.id, draft.offer_id, via=EMAIL)
        work()

    assert "draft" not in thread.statuses
    assert "has been paid" in thread.told[-1]


def test_a_draft_whose_offer_is_void_cannot_be_sent(customer):
    set_policy()
    thread = Thread("email", customer)
    thread.say(ASK)
    thread.say("Wait, where is order A-8821?")
    first, second = Reply.objects.all()

    with pytest.raises(Conflict, match="no longer be confirmed"):
        staff_replies.send_draft(thread.id, first.seq, by=user())
    staff_replies.send_draft(thread.id, second.seq, by=user())
    assert thread.row.waiting_since
    staff_replies.discard_draft(thread.id, first.seq, by=user())

    assert thread.row.waiting_since is None


@pytest.mark.parametrize("keeps_the_question", [True, False])
def test_a_persons_reply_keeps_an_offer_only_by_asking_its_question(customer, keeps_the_question):
    thread = Thread("chat", customer)
    thread.say(ASK)
    words = f"Hello. {thread.told[0]}" if keeps_the_question else "Is the lamp still sealed?"

    staff_replies.write(thread.id, words, by=user())
    thread.say("Yes")

    assert Refund.objects.exists() == keeps_the_question


def test_what_staff_ask_the_agent_stays_from_the_customer(customer):
    thread = Thread("chat", customer)
    thread.ask_agent(ASK)
    offer = thread.row.offer_id
    assert thread.told == []
    with pytest.raises(NotFound):
        intake.confirm_offer(thread.id, offer)

    intake.confirm_offer(thread.id, offer, by=user())
    work()

    [news] = thread.told
    assert "has been paid" in news
    assert thread.statuses == ["waiting"]


def test_a_customers_yes_never_confirms_an_offer_made_to_staff(customer):
    thread = Thread("chat", customer)
    thread.ask_agent(ASK)

    thread.say("Yes")

    assert not Refund.objects.exists()


def test_a_customer_waits_from_the_hand_off_until_a_person_answers(customer):
    thread = Thread("chat", customer)
    thread.say("I want a human")
    since = thread.row.waiting_since
    thread.say("Where is order A-8821?")
    staff_actions.take_over(thread.id, by=user())
    assert thread.row.waiting_since == since is not None

    staff_replies.write(thread.id, "Here I am.", by=user())
    assert (thread.row.waiting_since, thread.told[-1]) == (None, "Here I am.")

    replies.mark_undelivered(Reply.objects.get(), "The mailbox is full.", bounced=True)
    assert (thread.statuses, bool(thread.row.waiting_since)) == (["bounced"], True)


def test_handing_back_has_the_agent_answer_what_was_skipped(customer):
    thread = Thread("chat", customer)
    staff_actions.take_over(thread.id, by=user())
    thread.say("Where is order A-8821?")
    assert (thread.told, bool(thread.row.waiting_since)) == ([], True)

    staff_actions.hand_back(thread.id, by=user())
    work()

    assert ("was delivered" in thread.told[0], thread.row.waiting_since) == (True, None)


def test_news_of_a_held_refund_goes_out_without_review(customer):
    set_policy(limits="")
    thread = Thread("email", customer)
    thread.say(ASK)
    staff_replies.send_draft(thread.id, Reply.objects.get().seq, by=user())
    thread.say("Yes", answers_offer=thread.row.offer_id)

    approve(Refund.objects.get())

    assert thread.statuses == ["waiting"] * 3
    assert "has been paid" in thread.told[-1]


def test_a_reply_through_the_api_is_an_event_not_written_by_ai(customer, subscriber):
    api = Api("staff")
    key = api.post("conversations", {"message": "A human, please", "customer_id": "U-117"}).json()[
        "id"
    ]
    work()

    answer = api.post(f"conversations/{key}/replies", {"message": "I am on it."}, key="one")
    api.post(f"conversations/{key}/replies", {"message": "I am on it."}, key="one")
    work()

    assert (answer.status_code, answer.json()["needs_person"]) == (202, None)
    [event] = [e for e in subscriber.data("conversation.replied") if e["reply"] == "I am on it."]
    assert event["written_by_ai"] is False


def test_past_the_days_tokens_customers_wait_for_a_person(customer, claude, settings):
    settings.PUBLIC_TOKENS_PER_DAY = 1
    claude.script = [Says([text("Hello.")])]
    first, second = Thread("chat"), Thread("chat")

    first.say("Hello")
    second.say("Hello")

    assert (len(claude.requests), first.row.waiting_since) == (1, None)
    assert "tokens for email and chat are used up" in second.row.needs_person


def test_a_limit_holds_across_threads_and_starts_afresh(db):
    limit = Limit("codes", 3, timedelta(hours=1))
    with time_machine.travel(datetime(2027, 1, 1, 9, tzinfo=UTC)):
        assert sorted(at_once([lambda: limit.take("ada")] * 5)) == [False] * 2 + [True] * 3
        assert limit.take("bo")
        with later(hours=1):
            assert limit.take("ada")


HOURS = '[shop]\nhours = { monday = "09:00-12:00, 13:00-17:00", friday = "9:00-17:00" }\n'


@pytest.mark.parametrize(
    ("more", "now", "said"),
    [
        ("", "2027-01-04 10:00", "We are open now"),
        ("", "2027-01-04 12:30", "after 13:00 UTC on Monday 4 January"),
        ("closed = [2027-01-08]", "2027-01-04 17:00", "after 09:00 UTC on Monday 11 January"),
        ("answer_hours = 3", "2027-01-04 11:00", "by 15:00 UTC on Monday 4 January"),
        ("answer_hours = 3", "2027-01-04 16:00", "by 11:00 UTC on Friday 8 January"),
    ],
)
def test_the_opening_hours_say_when_to_expect_an_answer(more, now, said):
    with time_machine.travel(datetime.fromisoformat(f"{now}Z"), tick=False):
        assert said in expectation(parse_policy(HOURS + more).shop)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ('[shop]\nhours = { mondy = "09:00-17:00" }', "Did you mean 'monday'"),
        ('[shop]\nhours = { monday = "17:00-09:00" }', "shop.hours.monday must be like"),
        ('[shop]\ncolour = "red;}"', "shop.colour"),
        ('[shop]\nclosed = ["2027-01-01"]', "without quotes"),
        ('[replies]\nemail = "auto"', '"review" or "automatic"'),
    ],
)
def test_a_wrong_value_about_the_shop_is_named(source, said):
    with pytest.raises(PolicyError, match=said):
        parse_policy(source)


def picture(size, kind="JPEG", mode="RGB", **options):
    Image.new(mode, size).save(file := BytesIO(), kind, **options)
    return file.getvalue()


def test_a_picture_is_turned_upright_and_loses_what_it_said_of_itself(customer):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Secret phone"
    thread = Thread("chat", customer)

    thread.say("It came like this", pictures=[photos.clean(picture((40, 20), exif=exif))])

    [logged] = log.read(thread.id)[1].content["photos"]
    assert (logged["width"], logged["height"]) == (20, 40)
    assert logged["sha256"] == Photo.objects.get().sha256
    assert b"Secret phone" not in Photo.objects.get().file.read()


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"<svg onload='x()'/>", "not a JPEG"),
        (picture((200, 200), "PNG")[:80], "cut short"),
        (picture((8000, 8000), "PNG", "1"), "million pixels"),
        (b"x" * (photos.MAX_BYTES + 1), "10 MB"),
    ],
    ids=["svg", "cut short", "too many pixels", "too many bytes"],
)
def test_an_unusable_picture_is_refused_with_the_reason(data, said):
    with pytest.raises(InvalidRequest, match=said):
        photos.clean(data)
