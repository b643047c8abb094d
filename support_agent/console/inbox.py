"""The inbox's list of conversations."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db.models import Exists, F, OuterRef, Q, Subquery, Sum
from django.http import HttpRequest
from django.urls import reverse
from django.utils.dateformat import format as format_date

from orders.models import Action, Refund
from support_agent.console import filters, outcomes, search
from support_agent.console.outcomes import CASES, WAITING
from support_agent.console.permissions import current_user
from support_agent.conversations.models import Conversation, Reply, Run
from support_agent.conversations.summaries import with_activity

LABELS = {
    "person": "Waiting",
    "drafts": "Drafts to review",
    "mine": "Mine",
    "approval": "Waiting for approval",
    "all": "All",
}
UNAIDED_LABELS = {"yes": "Resolved with no person", "no": "Unfinished, or needed a person"}
OUTCOME_LABELS = {**outcomes.LABELS, "any": "Counted in the overview"}
HELPED_LABELS = {"yes": "Said it helped", "no": "Said it did not help", "any": "Rated"}
LONGEST_WAIT_FIRST = ("waiting_since", "pk")

_refunds = Refund.objects.filter(stream=OuterRef("pk"))
_actions = Action.objects.filter(stream=OuterRef("pk"))
_runs = Run.objects.filter(conversation=OuterRef("pk"))
_replies = Reply.objects.filter(conversation=OuterRef("pk"))
HAS_DRAFT = WAITING & Q(Exists(_replies.filter(status=Reply.Status.DRAFT)))
HELD = Q(Exists(_refunds.filter(status=Refund.Status.NEEDS_APPROVAL))) | Q(
    Exists(_actions.filter(status=Action.Status.NEEDS_APPROVAL))
)


class InboxFilter(filters.ListFilter):
    queue = forms.ChoiceField(required=False, choices=LABELS)
    unaided = forms.ChoiceField(required=False, choices=UNAIDED_LABELS)
    outcome = forms.ChoiceField(required=False, choices=OUTCOME_LABELS)
    topic = forms.ChoiceField(required=False, choices=Conversation.Topic.choices)
    helped = forms.ChoiceField(required=False, choices=HELPED_LABELS)
    model = forms.CharField(required=False)

    def conditions(self) -> Q:
        """The filters that the overview's links use."""
        found = self.period
        if unaided := self.given.get("unaided"):
            resolved = outcomes.having(outcomes.RESOLVED)
            found &= resolved if unaided == "yes" else ~resolved
        if outcome := self.given.get("outcome"):
            found &= outcomes.COUNTED if outcome == "any" else outcomes.having(outcome)
        if topic := self.given.get("topic"):
            found &= Q(topic=topic)
        if helped := self.given.get("helped"):
            found &= Q(helped__isnull=False) if helped == "any" else Q(helped=helped == "yes")
        if "model" in self.given:
            found &= Q(Exists(_runs.filter(Q(input_tokens__gt=0) | Q(output_tokens__gt=0))))
        return found

    def active(self) -> list[dict[str, str]]:
        """Each filter of `conditions` in words, with the address of the list without it."""
        given = self.given
        labels = {
            name: f"{words} {format_date(given[name], 'j M Y')}"
            for name, words in (("from", "Begun from"), ("to", "Begun up to"))
            if name in given
        }
        for name, choices in (
            ("unaided", UNAIDED_LABELS),
            ("outcome", OUTCOME_LABELS),
            ("topic", dict(Conversation.Topic.choices)),
            ("helped", HELPED_LABELS),
        ):
            if name in given:
                labels[name] = choices[given[name]]
        if "model" in given:
            labels["model"] = "Used a model"
        return [
            {"name": name, "value": str(given[name]), "label": label, "remove": self._without(name)}
            for name, label in labels.items()
        ]

    def _without(self, name: str) -> str:
        others = {key: value for key, value in self.given.items() if key != name}
        return f"{reverse('inbox')}?{urlencode(others)}".removesuffix("?")


def inbox_context(request: HttpRequest) -> dict[str, Any]:
    conditions = {
        "mine": Q(assignee=current_user(request), closed_at=None),
        "person": WAITING,
        "drafts": HAS_DRAFT,
        "approval": HELD,
        "all": CASES,
    }
    form = InboxFilter(request.GET)
    queue, narrowing = form.given.get("queue", "all"), form.conditions()
    counts = {
        name: filters.count_up_to(filters.MAX_COUNTED + 1, Conversation.objects.filter(condition))
        for name, condition in conditions.items()
    }
    rows = (
        with_activity()
        .filter(conditions[queue], narrowing)
        .annotate(held=HELD, has_draft=HAS_DRAFT)
        .select_related("order__customer", "assignee")
        .defer("search_text")
        .order_by(
            *(LONGEST_WAIT_FIRST if queue in ("person", "drafts") else ("-updated_at", "-pk"))
        )
    )
    if "model" in form.given:
        used = Sum(F("input_tokens") + F("output_tokens"))
        totals = _runs.order_by().values("conversation").annotate(tokens=used)
        rows = rows.annotate(tokens=Subquery(totals.values("tokens")))
    return {
        "queue": queue,
        "queues": [
            (name, label, filters.count_text(counts[name])) for name, label in LABELS.items()
        ],
        "page": filters.page_of(request, rows, search.conversations(form.words)),
        "q": form.words,
        "active_filters": form.active(),
    }
