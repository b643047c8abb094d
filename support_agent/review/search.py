"""Finding conversations, refunds and actions, for the reviewer's pages and for exports alike."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.models import User
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Abs, Lower

from audit import log
from audit.models import Entry
from orders import money
from orders.lookup import number_key
from orders.models import Action, Customer, Order, Payout, Refund, Verdict
from support_agent.console.filters import QueryForm, created_between, in_any, midnight, words_of
from support_agent.console.folding import contains
from support_agent.conversations.models import Conversation
from support_agent.review import entry_filters
from support_agent.review.sign_offs import FLAGGED, REOPENED, SIGNED_OFF, with_review

ACTION_STATUSES = {f"action_{status}": status for status in Action.Status}
OUTCOMES = {
    "answered": "Answered",
    "handed_off": "Handed off",
    **{status: f"Refund: {label.lower()}" for status, label in Refund.Status.choices},
    "denied": "Refund: denied",
    **{name: f"Action: {status.label.lower()}" for name, status in ACTION_STATUSES.items()},
    "action_denied": "Action: refused",
    "model_mistake": "A model’s mistake",
    "tool_failure": "A tool failure",
    "erased": "Erased",
    "flagged": "Flagged",
    "signed_off": "Signed off",
    "reopened": "Reopened after a sign-off",
    "unreviewed": "Not reviewed, or reopened",
}
APPROVERS = {"0": "None", "1": "One", "2": "Two or more"}
# These filters must all be met by the same refund or action.
OF_DECISION = ("approver", "approvers", "automatic", "policy_version")


def day_field(label: str) -> forms.DateField:
    widget = forms.DateInput({"type": "date"})
    return forms.DateField(label=label, required=False, input_formats=["%Y-%m-%d"], widget=widget)


def _amount_field(label: str) -> forms.DecimalField:
    return forms.DecimalField(
        label=label, required=False, min_value=0, max_value=10**12, decimal_places=3
    )


class Search(QueryForm):
    """Callers check `is_valid`: ignoring a mistyped filter would export too much."""

    order = forms.CharField(required=False, max_length=250)
    customer = forms.CharField(required=False, max_length=320, help_text="Id, email or name")
    refund = forms.CharField(required=False, max_length=255, help_text="Our id or the gateway's")
    action = forms.CharField(required=False, max_length=255, help_text="Its id")
    tool = forms.CharField(required=False, max_length=100)
    outcome = forms.ChoiceField(required=False, choices={"": "Any", **OUTCOMES})
    person = forms.CharField(required=False, max_length=150, help_text="A staff user's name")
    min_amount = _amount_field("Amount from")
    max_amount = _amount_field("Amount to")
    currency = forms.CharField(required=False, max_length=3, help_text="A code, such as USD")
    approver = forms.ModelChoiceField(
        User.objects.order_by("username"),
        to_field_name="username",
        required=False,
        empty_label="Anyone",
        error_messages={"invalid_choice": "No user has that name."},
    )
    approvers = forms.ChoiceField(
        label="Number of approvers", required=False, choices={"": "Any", **APPROVERS}
    )
    automatic = forms.ChoiceField(required=False, choices={"": "Either", "yes": "Yes", "no": "No"})
    policy_version = forms.IntegerField(required=False, min_value=1, max_value=10**9)
    since = day_field("From")
    until = day_field("To")

    def clean_currency(self) -> str:
        code = str(self.cleaned_data["currency"]).upper()
        if code and code not in money.currencies():
            raise forms.ValidationError("Enter a currency's code, such as USD.")
        return code

    def clean(self) -> dict[str, Any]:
        for name in ("since", "until"):
            if (day := self.cleaned_data.get(name)) and not 1970 <= day.year < 9000:
                self.add_error(name, "Enter a date from 1970 on, as YYYY-MM-DD.")
        for low, high in (("min_amount", "max_amount"), ("since", "until")):
            first, last = self.cleaned_data.get(low), self.cleaned_data.get(high)
            if first is not None and last is not None and last < first:
                self.add_error(high, f"This comes before “{self.fields[low].label}”.")
        return self.cleaned_data

    def conversations(self) -> QuerySet[Conversation]:
        """Newest first, each with its `review`."""
        found = with_review(Conversation.objects.all())
        for name, value in self.given.items():
            found = found.filter(_of_conversation(name, value) or _with_refund(name, value))
        if decided := self._refund_decision():
            refunds = Refund.objects.filter(decided).values("stream")
            actions = Action.objects.filter(self._action_decision()).values("stream")
            found = found.filter(in_any(refunds, actions))
        return found.order_by("-created_at", "-pk")

    def refunds(self) -> QuerySet[Refund]:
        found = Refund.objects.filter(self._refund_decision())
        for name, value in self.given.items():
            if own := _of_refund(name, value):
                found = found.filter(own)
            elif about := _of_conversation(name, value):
                matching = with_review(Conversation.objects.all()).filter(about)
                found = found.filter(stream__in=matching.values("pk"))
        return found.order_by("-created_at", "-pk")

    def actions(self) -> QuerySet[Action]:
        """A filter on refunds looks at the refund that followed the action."""
        found = Action.objects.filter(self._action_decision())
        for name, value in self.given.items():
            if own := _of_action(name, value):
                found = found.filter(own)
            elif of_refund := _of_refund(name, value):
                found = found.filter(refund__in=Refund.objects.filter(of_refund))
            elif about := _of_conversation(name, value):
                matching = with_review(Conversation.objects.all()).filter(about)
                found = found.filter(stream__in=matching.values("pk"))
        return found.order_by("-created_at", "-pk")

    def listed(self, name: str) -> QuerySet[Any]:
        return self.refunds() if name == "refunds" else self.actions()

    def described(self, hiding: Collection[str] = ()) -> dict[str, str]:
        """Each filter's label and value, for people to read."""
        labels = {"outcome": OUTCOMES, "approvers": APPROVERS}
        return {
            str(self[name].label): (
                "(not recorded)" if name in hiding else labels.get(name, {}).get(value, str(value))
            )
            for name, value in self.given.items()
        }

    def _refund_decision(self) -> Q:
        given = (name for name in OF_DECISION if name in self.given)
        return Q(*(_refund_decided(name, self.given[name]) for name in given)) & self._amounts()

    def _action_decision(self) -> Q:
        """An action's amount is its difference in price, either way, or that of its refund."""
        given = (name for name in OF_DECISION if name in self.given)
        found = Q(*(_action_decided(name, self.given[name]) for name in given))
        if amounts := self._amounts():
            priced = Action.objects.alias(amount=Abs("difference")).filter(amounts)
            refunded = Action.objects.filter(refund__in=Refund.objects.filter(amounts))
            found &= in_any(priced.values("pk"), refunded.values("pk"))
        return found

    def _amounts(self) -> Q:
        """The amount filters, converted to minor units for each refund's own currency."""
        low, high = self.given.get("min_amount"), self.given.get("max_amount")
        in_currency = Q(currency=self.given["currency"]) if "currency" in self.given else Q()
        if low is None and high is None:
            return in_currency

        def between(digits: int) -> Q:
            least = int(((low or Decimal(0)) * 10**digits).to_integral_value("ROUND_CEILING"))
            most = money.MAX_MINOR_UNITS if high is None else int(high * 10**digits)
            return Q(amount__range=(least, most))

        found = ~Q(currency__in=list(money.DIGITS)) & between(2)
        for digits in sorted(set(money.DIGITS.values())):
            currencies = [code for code, places in money.DIGITS.items() if places == digits]
            found |= Q(currency__in=currencies) & between(digits)
        return found & in_currency


def conversations_of(customers: Collection[int], address: str) -> list[UUID]:
    """Oldest first. Unlike the filter, it never takes in someone whose name holds the text."""
    theirs = _of_person(Customer.objects.filter(pk__in=customers), address)
    found = Conversation.objects.filter(theirs).order_by("created_at", "pk")
    return list(found.values_list("pk", flat=True))


def _refund_decided(name: str, value: Any) -> Q:
    standing = Verdict.objects.filter(approved=True, lapsed=False).order_by().values("refund")
    match name:
        case "approver":
            return Q(pk__in=standing.filter(by=value))
        case "approvers" if value == "0":
            return ~Q(Exists(standing.filter(refund=OuterRef("pk"))))
        case "approvers":
            counted = standing.alias(people=Count("pk"))
            wanted = Q(people=1) if value == "1" else Q(people__gte=2)
            return Q(pk__in=counted.filter(wanted).values("refund"))
    return _by_policy(name, value)


def _action_decided(name: str, value: Any) -> Q:
    # `decided_by` also holds who rejected it. No action has two approvers.
    approved = Q(decided_by__isnull=False) & ~Q(status=Action.Status.REJECTED)
    match name:
        case "approver":
            return approved & Q(decided_by=value)
        case "approvers":
            return {"0": ~approved, "1": approved}.get(value, Q(pk=None))
    return _by_policy(name, value)


def _by_policy(name: str, value: Any) -> Q:
    return Q(automatic=value == "yes") if name == "automatic" else Q(policy_version=value)


def _of_refund(name: str, value: Any) -> Q:
    match name:
        case "order":
            return Q(order__in=_orders(value))
        case "customer":
            return Q(order__customer__in=_customers(value))
        case "refund":
            paid_as = Payout.objects.filter(gateway_id=value).order_by().values("refund")
            return in_any(Refund.objects.filter(pk=value).values("pk"), paid_as)
        case "outcome" if value in Refund.Status.values:
            return Q(status=value)
        case "action" | "outcome" if of_action := _of_action(name, value):
            return Q(action__in=Action.objects.filter(of_action))
    return _of_date(name, value)


def _of_action(name: str, value: Any) -> Q:
    match name:
        case "order":
            return Q(order__in=_orders(value))
        case "customer":
            return Q(customer__in=_customers(value))
        case "action":
            return Q(pk=value)
        case "outcome" if value in ACTION_STATUSES:
            return Q(status=ACTION_STATUSES[value])
    return _of_date(name, value)


def _of_date(name: str, value: Any) -> Q:
    match name:
        case "since":
            return created_between(value, None)
        case "until":
            return created_between(None, value)
    return Q()


def _with_refund(name: str, value: Any) -> Q:
    own = _of_refund(name, value)
    return own and Q(pk__in=Refund.objects.filter(own).values("stream"))


def _of_conversation(name: str, value: Any) -> Q:
    match name:
        case "order":
            return _linked(
                Q(orders__in=_orders(value)), _of_refund(name, value), _of_action(name, value)
            )
        case "customer":
            return _of_person(_customers(value), value)
        case "action" | "outcome" if of_action := _of_action(name, value):
            return Q(pk__in=Action.objects.filter(of_action).values("stream"))
        case "tool":
            return _with_entry(entry_filters.calls_to(value))
        case "person":
            people = User.objects.filter(username__iexact=value).values_list("pk", flat=True)
            return _with_entry(Q(actor__in=[log.actor_of(key) for key in people]))
        case "outcome":
            return _of_outcome(value)
        case "since":
            return Q(updated_at__gte=midnight(value))
        case "until":
            return created_between(None, value)
    return Q()


def _of_outcome(outcome: str) -> Q:
    if outcome in entry_filters.BY_OUTCOME:
        return _with_entry(*entry_filters.BY_OUTCOME[outcome])
    return {
        "answered": Q(handed_off=False),
        "handed_off": Q(handed_off=True),
        # `_with_entry` narrows the rows first, so the latest review is looked up for only a few.
        "flagged": _with_entry(Q(kind=FLAGGED)) & Q(review=FLAGGED),
        "signed_off": _with_entry(Q(kind=SIGNED_OFF)) & Q(review=SIGNED_OFF),
        "reopened": _with_entry(Q(kind=SIGNED_OFF)) & Q(review=REOPENED),
        "unreviewed": Q(review__isnull=True) | Q(review=REOPENED),
    }.get(outcome, Q())


def _with_entry(*conditions: Q) -> Q:
    return in_any(*(Entry.objects.filter(c).values("stream") for c in conditions))


def _of_person(theirs: QuerySet[Customer], address: str) -> Q:
    own = Q(customers__in=theirs), Q(order__customer__in=theirs), Q(customer__in=theirs)
    return _linked(*own, _visits(theirs, address))


def _linked(direct: Q, of_refund: Q, of_action: Q, *more: QuerySet[Any, Any]) -> Q:
    """Conversations that match directly, or through one of their refunds or actions."""
    return in_any(
        Conversation.objects.filter(direct).values("pk"),
        Refund.objects.filter(of_refund).values("stream"),
        Action.objects.filter(of_action).values("stream"),
        *more,
    )


def _visits(theirs: QuerySet[Customer], address: str) -> QuerySet[Any, Any]:
    """Visitors' conversations at the address given, or at one that only these customers have."""
    others = Customer.objects.exclude(pk__in=theirs).filter(email_key=OuterRef("email_key"))
    addresses = theirs.filter(~Exists(others)).values("email_key")
    visits = Conversation.objects.exclude(visitor_email="").alias(address=Lower("visitor_email"))
    return visits.filter(Q(address=address.lower()) | Q(address__in=addresses)).values("pk")


def _orders(number: str) -> QuerySet[Order]:
    return Order.objects.filter(number_key=number_key(number))


def _customers(words: str) -> QuerySet[Customer]:
    by_name = Q(*(contains("name", word) for word in words_of(words)))
    named = Q(shop_id=words) | Q(email_key=words.casefold()) | by_name
    return Customer.objects.filter(named)
