"""Prometheus metrics. They are read from the database, so one scrape covers every process."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, product

from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from audit.health import health
from orders.actions import kinds
from orders.models import Action, Payout, Refund, ShopTask, Store
from orders.work import Work
from support_agent.access.accounts import NO_TOKEN, find_token, token_abilities
from support_agent.access.roles import Ability
from support_agent.console.inbox import HAS_DRAFT
from support_agent.console.outcomes import WAITING
from support_agent.conversations import heartbeats
from support_agent.conversations.models import Conversation, Reply, Run
from support_agent.lib.problems import problem
from support_agent.mail.models import Email, Received
from support_agent.operations import counters
from support_agent.operations.models import Tally
from support_agent.webhooks.models import Delivery, OutgoingEvent

PREFIX = "support_agent_"
QUEUES: dict[str, type[Work]] = {
    "runs": Run,
    "payouts": Payout,
    "shop_tasks": ShopTask,
    "sync": Store,
    "deliveries": Delivery,
    "outbox": OutgoingEvent,
    "mail": Email,
    "received_mail": Received,
    "replies": Reply,
}
COUNTERS = {
    "runs": ("Turns that ended", "outcome"),
    "tokens": ("Model tokens", "direction"),
    "model_failures": ("Requests to the model that got no reply", None),
}
HISTOGRAMS = {
    "tool_seconds": ("Time in a tool", "tool"),
    "model_seconds": ("Time for one reply of the planner", "provider"),
}


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    token = find_token(request.headers.get("Authorization", ""))
    if not token or Ability.READ not in token_abilities(token):
        refusal = problem(401, NO_TOKEN)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    counters.flush()
    return HttpResponse(generate_latest(_Collector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def queue_ages() -> dict[str, float]:
    """Seconds that the oldest piece of work of each kind has been due for."""
    now = timezone.now()
    oldest = {
        name: model._default_manager.filter(due_at__lte=now).aggregate(at=Min("due_at"))["at"]
        for name, model in QUEUES.items()
    }
    return {name: (now - (at or now)).total_seconds() for name, at in oldest.items()}


class _Collector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _states()
        stored: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        for tally in Tally.objects.order_by("label"):
            stored[tally.metric][tally.label][tally.part] = tally.value
        for name, (about, label) in COUNTERS.items():
            counter = CounterMetricFamily(PREFIX + name, about, labels=[label] if label else [])
            for value, parts in stored[name].items():
                counter.add_metric([value], parts[counters.SUM])
            yield counter
        for name, (about, label) in HISTOGRAMS.items():
            histogram = HistogramMetricFamily(PREFIX + name, about, labels=[label])
            for value, parts in stored[name].items():
                counts = accumulate(parts.get(str(bound), 0) for bound in counters.BOUNDS)
                buckets = zip(map(floatToGoString, counters.BOUNDS), counts, strict=True)
                histogram.add_metric([value], list(buckets), parts[counters.SUM])
            yield histogram


def _states() -> Iterator[Metric]:
    yield _by("queue_age_seconds", "How long the oldest work is overdue", "queue", queue_ages())
    open_runs = Run.objects.open()
    runs = {"waiting": open_runs.filter(lease=None), "running": open_runs.exclude(lease=None)}
    yield _by("open_runs", "Turns not yet over", "state", {k: v.count() for k, v in runs.items()})
    yield _refunds("refunds", "Refunds of money in each status", Refund.To.ORIGINAL)
    yield _refunds(
        "store_credits", "Refunds as store credit in each status", Refund.To.STORE_CREDIT
    )
    yield _actions()
    log = health()
    now = timezone.now()
    waiting = Conversation.objects.filter(WAITING)
    longest_wait = now - waiting.aggregate(at=Min("waiting_since", default=now))["at"]
    for name, about, value in (
        ("needs_person", "Conversations that wait for staff", waiting.count()),
        ("drafts", "Those of them with a draft to review", waiting.filter(HAS_DRAFT).count()),
        ("longest_wait_seconds", "The longest of their waits", longest_wait.total_seconds()),
        ("workers", "Workers heard from lately", heartbeats.workers_alive()),
        ("sealing_lag_seconds", "Age of the oldest entry in no checkpoint", log.lag_seconds),
        ("audit_alarm", "1 while sealing or verification has failed", bool(log.alarm)),
    ):
        yield GaugeMetricFamily(PREFIX + name, about, value)


def _refunds(name: str, about: str, to: str) -> Metric:
    counts = dict.fromkeys(Refund.Status.values, 0.0)
    counts.update(Refund.objects.filter(to=to).values_list("status").annotate(all=Count("*")))
    return _by(name, about, "status", counts)


def _actions() -> Metric:
    counts = dict.fromkeys(product(kinds.NAMES, Action.Status.values), 0)
    for kind, status, count in Action.objects.values_list("kind", "status").annotate(Count("pk")):
        counts[kind, status] = count
    about = "Actions of each kind in each status"
    gauge = GaugeMetricFamily(PREFIX + "actions", about, labels=["kind", "status"])
    for labels, count in counts.items():
        gauge.add_metric(labels, count)
    return gauge


def _by(name: str, about: str, label: str, values: dict[str, float]) -> Metric:
    gauge = GaugeMetricFamily(PREFIX + name, about, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
