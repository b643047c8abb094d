"""Counting the work that waits for people."""

from datetime import datetime

from orders.models import Refund
from orders.refunds import payout_problems
from support_agent.console import request_lists
from support_agent.conversations.models import Conversation


def waiting_lines(since: datetime) -> list[str]:
    """A line for each list that has work on which nothing has happened after `since`."""

    def untouched(both: request_lists.Both) -> int:
        return sum(rows.exclude(events__at__gt=since).count() for rows in both)

    # Those that a live store has passed to staff are on the list of things to do in the shop.
    stuck = payout_problems.needing_a_person().exclude(pk__in=payout_problems.passed_to_staff())
    unpaid = Refund.objects.filter(pk__in=stuck.values("refund")).exclude(events__at__gt=since)
    conversations = Conversation.objects.filter(waiting_since__lte=since)
    notes = request_lists.open_notes().filter(created_at__lte=since)
    counts = {
        "Conversations waiting for a person": conversations.count(),
        "Requests waiting for approval": untouched(request_lists.for_approval()),
        "Things to do in the shop": untouched(request_lists.for_the_shop()) + notes.count(),
        "Refunds that need attention": unpaid.count(),
    }
    return [f"{name}: {count:,}." for name, count in counts.items() if count]
