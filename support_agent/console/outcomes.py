"""How each conversation ended, as the overview counts it and the inbox lists it."""

from django.db.models import Case, Exists, OuterRef, Q, Value, When
from django.db.models.lookups import Exact
from django.utils import timezone

from orders.models import Action, Payment, Refund
from support_agent.conversations.models import Conversation, Reply, Run
from support_agent.conversations.outcomes import COMEBACK

RESOLVED = "resolved"
LABELS = {
    RESOLVED: "Resolved",
    "handed_off": "Handed off",
    "not_helped": "Not helped",
    "abandoned": "Abandoned",
    "open": "Still open",
}

_refunds = Refund.objects.filter(stream=OuterRef("pk"))
_actions = Action.objects.filter(stream=OuterRef("pk"))
_runs = Run.objects.filter(conversation=OuterRef("pk"))
_replies = Reply.objects.filter(conversation=OuterRef("pk"))

WAITING = Q(waiting_since__isnull=False)
# Leaves out API tool calls that asked for nothing and need nobody: staff have nothing to do there.
CASES = ~Q(channel=Conversation.Channel.TOOL) | Q(Exists(_refunds)) | Q(Exists(_actions)) | WAITING
# A visitor who signed in as a customer went on in another conversation, which is the one to count.
_SIGNED_IN = Q(
    Exists(Conversation.customers.through.objects.filter(conversation=OuterRef("pk"))),
    speaker=Conversation.Speaker.VISITOR,
    served_at=None,
    ever_needed_person=False,
)
COUNTED = CASES & ~_SIGNED_IN

# Any other action takes a person: to approve it, receive goods or money, or make it in the shop.
_BY_ITSELF = Q(
    Q(sandbox=True) | ~Q(platform=""),
    status=Action.Status.SUCCEEDED,
    automatic=True,
    returned_at=None,
    payment=None,
)
_HANDED_OFF = (
    Q(ever_needed_person=True)
    | Exists(_runs.filter(aside=True))
    | Exists(_replies.filter(Q(status=Reply.Status.DISCARDED) | Q(author__isnull=False)))
    | Exists(_refunds.filter(payouts__gateway=Payment.Gateway.MANUAL))
    | Exists(_actions.exclude(_BY_ITSELF))
)
_soon_after = Conversation.objects.filter(
    channel__in=Conversation.CUSTOMERS_CHANNELS,
    created_at__gt=OuterRef("served_at"),
    created_at__lte=OuterRef("served_at") + COMEBACK,
)
_NOT_HELPED = (
    Q(helped=False)
    | Q(came_back=True)
    | Exists(_soon_after.filter(customer=OuterRef("customer")))
    | Exists(_soon_after.filter(order=OuterRef("order")))
    | (~Q(visitor_email="") & Exists(_soon_after.filter(visitor_email=OuterRef("visitor_email"))))
)
_UNDER_WAY = (
    WAITING
    | Exists(_runs.filter(due_at__isnull=False))
    | Exists(_replies.exclude(status__in=(Reply.Status.SENT, Reply.Status.SEEN)))
    | Exists(_refunds.filter(status=Refund.Status.PROCESSING))
)


def outcome() -> Case:
    """The first of these that holds."""
    long_ago = timezone.now() - COMEBACK
    return Case(
        When(_HANDED_OFF, then=Value("handed_off")),
        When(_NOT_HELPED, then=Value("not_helped")),
        When(_UNDER_WAY, then=Value("open")),
        When(Q(served_at__lt=long_ago), then=Value(RESOLVED)),
        When(Q(served_at__isnull=False, helped=True), then=Value(RESOLVED)),
        When(Q(served_at=None, updated_at__lt=long_ago), then=Value("abandoned")),
        default=Value("open"),
    )


def having(name: str) -> Q:
    return COUNTED & Q(Exact(outcome(), name))
