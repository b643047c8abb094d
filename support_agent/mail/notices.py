"""What staff are told, and in which words. The console's lists remain the record."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.mail import EmailMessage
from django.db.models import QuerySet
from django.urls import reverse

from audit import log
from orders import money, shop_tasks
from orders.actions import statements as action_statements
from orders.actions.kind import kind_named
from orders.models import Action, Refund, ShopNote
from orders.models.actions import PREFIX
from orders.refunds import credit
from orders.refunds.statements import refunds_in_full, sentence
from orders.usernames import Usernames
from support_agent.access.roles import Ability, people_who_can
from support_agent.conversations.ledger_updates import (
    ACTION_ALARMS,
    DECISIONS,
    needs_telling_staff,
    updates_in,
)
from support_agent.conversations.models import LedgerUpdate
from support_agent.mail.choices import audience
from support_agent.mail.composing import automatic_headers
from support_agent.mail.models import Email, Notice, Topic
from support_agent.mail.screening import OUR_HEADER

DECISION_SUBJECTS = {
    "approved": "was approved",
    "rejected": "was rejected",
    "expired": "has expired",
}
# By status, what has been left for approvers to do.
TASK_SUBJECTS: dict[str, str] = {
    Action.Status.PROCESSING: "is waiting to be done in the shop",
    Action.Status.AWAITING_PAYMENT: "is waiting for the customer's payment",
}
# The cause of an email about one of those. An approval can lead to it and to news of the decision.
TASK = "task"
# The cause of an email about what a request has left to follow up in a live store.
NOTE = "note"
AUDIT_SUBJECT = "The audit log needs attention"


@dataclass(frozen=True)
class Event:
    topic: Topic
    # The fields of a `Notice` that say what happened.
    about: dict[str, Any]
    # If set, only these people are told.
    people: list[int] | None = None
    # It can happen several times over, and an unsent notice covers them all.
    repeats: bool = False

    def is_covered_by(self, notices: QuerySet[Any]) -> bool:
        unsent = notices.filter(**self.about, due_at__isnull=False, lease=None)
        return self.repeats and unsent.exists()


@dataclass(frozen=True)
class Message:
    subject: str
    lines: list[str]
    page: str
    # Words that people typed, which may name a customer.
    comments: Sequence[str] = ()


def queue_emails(entries: Sequence[log.Logged], **signal: object) -> None:
    for event in events_in(entries):
        if not event.is_covered_by(Email.objects.all()):
            people = audience(event.topic)
            if event.people is not None:
                people = people.filter(pk__in=event.people)
            queue(people, topic=event.topic, **event.about)


def events_in(entries: Sequence[log.Logged]) -> Iterator[Event]:
    """Whoever asked for something hears how it was decided, and approvers when they are needed."""
    yield from filter(None, map(_left_to_staff, entries))
    for entry, update in updates_in(entries):
        about = {
            "refund_id": update.refund_id,
            "action_id": update.action_id,
            "status": update.status,
            "cause": update.cause,
        }
        if _leaves_a_task(entry, update):
            yield Event(Topic.APPROVALS, about | {"cause": TASK})
        if update.cause in DECISIONS:
            # If the customer asked, those who passed their words on or joined in are told.
            asker, askers = entry.content["requested_by"], entry.content["askers"]
            yield Event(Topic.DECISIONS, about, [asker] if asker else askers)
        elif needs_telling_staff(update):
            held = update.status == Refund.Status.NEEDS_APPROVAL
            yield Event(Topic.APPROVALS if held else Topic.FAILURES, about)


def _left_to_staff(entry: log.Logged) -> Event | None:
    """What a live store leaves to staff changes no status, so it is not among the updates."""
    content = entry.content
    if entry.kind == shop_tasks.NOTED:
        key, about = content["request"], {"cause": NOTE}
    elif entry.kind.endswith(".changed") and content.get("cause") == shop_tasks.BY_HAND:
        key = content[entry.kind.removesuffix(".changed")]
        about = {"cause": TASK, "status": content["status"]}
    else:
        return None
    about["action_id" if key.startswith(PREFIX) else "refund_id"] = key
    # A refund to several payments is left to staff one part at a time.
    return Event(Topic.APPROVALS, about, repeats=True)


def _leaves_a_task(entry: log.Logged, update: LedgerUpdate) -> bool:
    if update.status not in TASK_SUBJECTS:
        return False
    if update.action_id:
        # Nobody makes a change to sample data or a live store, but a payment has to be recorded.
        by_itself = entry.content["sandbox"] or entry.content["platform"]
        return not (by_itself and update.status == Action.Status.PROCESSING)
    is_credit = entry.kind == "refund.changed" and entry.content["to"] == Refund.To.STORE_CREDIT
    return is_credit and credit.to_issue().filter(pk=update.refund_id).exists()


def queue_audit_alarm(alarm: str) -> None:
    queue(people_who_can(Ability.AUDIT), alarm=alarm)


def queue(people: Iterable[User], **about: object) -> None:
    # A row for each person, so that an address which is refused costs nobody else their message.
    Email.objects.bulk_create(Email(recipient=user, **about) for user in people if user.email)


def compose(notice: Notice) -> Message | None:
    """None if there is nothing left to say: it was decided or done while the notice waited."""
    if notice.cause == NOTE:
        return _about_notes(notice)
    if notice.action:
        return _about_action(notice, notice.action)
    if notice.refund_id:
        return _about_refund(notice, refunds_in_full().get(pk=notice.refund_id))
    page = notice.page or reverse("admin:audit_status")
    return Message(notice.subject or AUDIT_SUBJECT, [notice.alarm], page)


def _about_refund(notice: Notice, refund: Refund) -> Message | None:
    lines, page, comments = [sentence(refund)], reverse("refund", args=[refund.pk]), []
    if notice.cause in DECISIONS:
        what, names = DECISION_SUBJECTS[notice.cause], Usernames()
        page = reverse("conversation", args=[refund.stream_id])
        verdicts = refund.verdicts.all()
        comments = [f"{names(v.by_id, v.at)}: {v.comment}" for v in verdicts if v.comment]
    elif notice.cause == TASK:
        if refund.status != notice.status:
            return None
        what = TASK_SUBJECTS[notice.status]
        lines += _from_the_store(refund)
    elif notice.status == Refund.Status.NEEDS_APPROVAL:
        if refund.status != Refund.Status.NEEDS_APPROVAL:
            return None
        what, page = "needs approval", reverse("approval", args=[refund.pk])
        lines += [reason["text"] for reason in refund.reasons]
    else:
        what = "needs attention"
    # Nothing that a shop or a customer wrote goes into a header.
    noun = "Store credit" if refund.is_credit else "A refund"
    subject = f"{noun} of {money.with_code(refund.amount, refund.currency)} {what}"
    return Message(subject, lines, page, comments)


def _about_action(notice: Notice, action: Action) -> Message | None:
    lines, comments = [action_statements.sentence(action)], []
    page = reverse("conversation", args=[action.stream_id])
    if notice.cause in DECISIONS:
        what, comments = DECISION_SUBJECTS[notice.cause], _comments_on(action)
    elif notice.cause == TASK:
        if action.status != notice.status:
            return None
        what = TASK_SUBJECTS[notice.status]
        lines += _from_the_store(action)
    elif notice.status == Action.Status.NEEDS_APPROVAL:
        if action.status != Action.Status.NEEDS_APPROVAL:
            return None
        what, page = "needs approval", reverse("approval", args=[action.pk])
        lines += [reason["text"] for reason in action.reasons]
    else:
        what, comments = "needs attention", _comments_on(action)
        lines += [ACTION_ALARMS[notice.cause], *_from_the_store(action)]
    return Message(f"{kind_named(action.kind).label} {action.pk} {what}", lines, page, comments)


def _about_notes(notice: Notice) -> Message | None:
    key = notice.action_id or notice.refund_id
    if not (notes := ShopNote.objects.filter(request_id=key or "", done_at=None)):
        return None
    lines = [f"Order {note.order}: {note.text}" for note in notes]
    return Message(f"{key} has left something to do in the shop", lines, reverse("to_do"))


def _from_the_store(request: Refund | Action) -> list[str]:
    """Why a live store refused the request, or left it to staff."""
    return [each["text"] for each in request.reasons if each["code"] in ("by_hand", "refused")]


def _comments_on(action: Action) -> list[str]:
    names, events = Usernames(), action.events.exclude(comment="")
    return [f"{names(event.by_id, event.at)}: {event.comment}" for event in events if event.by_id]


def as_email(message: Message, recipient: User) -> EmailMessage:
    body = "\n\n".join([*message.lines, *message.comments, settings.PUBLIC_URL + message.page])
    headers = {**automatic_headers(), OUR_HEADER: "notice"}
    return EmailMessage(message.subject, body, to=[recipient.email], headers=headers)
