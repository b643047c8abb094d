"""The daily summary: what happened yesterday, and what is waiting. It holds only figures."""

from datetime import date, timedelta

from django.db import transaction
from django.db.models import Sum
from django.urls import reverse
from django.utils import timezone
from django.utils.dateformat import format as format_date

from orders import money
from orders.models import Action, Payment, Posting, Refund
from support_agent.console.filters import created_between, midnight
from support_agent.conversations.models import Conversation
from support_agent.mail import notices, transport
from support_agent.mail.choices import audience
from support_agent.mail.models import Topic
from support_agent.notices import slack
from support_agent.notices.models import SlackPost, SummarisedDay
from support_agent.notices.waiting import waiting_lines

# In the shop's time zone.
HOUR = 8
DAY = timedelta(days=1)


def queue_if_due() -> None:
    now = timezone.localtime()
    day = now.date() - DAY
    if now.hour < HOUR or SummarisedDay.objects.filter(day=day).exists():
        return
    people = list(audience(Topic.SUMMARY)) if transport.is_set_up() else []
    to_slack = slack.takes(Topic.SUMMARY)
    if not (people or to_slack):
        return
    subject = f"Summary of {format_date(day, 'l j F')}"
    about = {"subject": subject, "alarm": _text(day), "page": reverse("overview")}
    with transaction.atomic():
        if SummarisedDay.objects.get_or_create(day=day)[1]:
            notices.queue(people, topic=Topic.SUMMARY, **about)
            if to_slack:
                SlackPost.objects.create(topic=Topic.SUMMARY, **about)


def _text(day: date) -> str:
    start, end = midnight(day), midnight(day + DAY)
    started = Conversation.objects.filter(
        created_between(day, day), channel__in=Conversation.CUSTOMERS_CHANNELS
    )
    done = Action.objects.filter(
        status=Action.Status.SUCCEEDED, sandbox=False, finished_at__gte=start, finished_at__lt=end
    )
    paid = (
        Posting.objects.filter(at__gte=start, at__lt=end)
        .exclude(payout__gateway=Payment.Gateway.SANDBOX)
        .exclude(payout__refund__order__test=True)
    )
    lines = [
        f"New conversations with customers: {started.count():,}.",
        f"Of those, needed a person: {started.filter(ever_needed_person=True).count():,}.",
        f"Cancellations, exchanges and other changes made: {done.count():,}.",
    ]
    for to, name in ((Refund.To.ORIGINAL, "Refunded"), (Refund.To.STORE_CREDIT, "Store credit")):
        sums = paid.filter(payout__refund__to=to).values_list("payout__refund__currency")
        totals = [money.with_code(n, code) for code, n in sorted(sums.annotate(Sum("amount")))]
        lines.append(f"{name}: {', '.join(totals) or 'nothing'}.")
    waiting = waiting_lines(timezone.now()) or ["Nothing is waiting for a person."]
    return "\n".join([*lines, "", "Now:", *waiting])
