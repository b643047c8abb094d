"""The active policy and the switch that pauses automatic refunds, both held to the log."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from importlib.resources import files

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q, QuerySet

from audit import failures, log
from audit.chains import Fault
from audit.models import Entry, Stream
from audit.rows import Stored, confirmed, intact
from orders.errors import ShopError
from orders.models import Pause, PolicyVersion
from orders.policy.format import Conditions, Policy, Rule, parse_policy

STREAM = "policy"
ACTIVATED, PAUSED, RESUMED = "policy.activated", "refunds.paused", "refunds.resumed"
ALTERED = "The active policy does not match the audit log"
# Put before the policy's own rules while it does not match the log.
HOLD_ALL = Rule(
    name="Policy differs from the audit log",
    says="The returns policy could not be checked, so a person decides.",
    when=Conditions(),
    hold=True,
)

_parse_once = lru_cache(maxsize=8)(parse_policy)


class PolicyChanged(ShopError):
    """Someone activated another version while this one was being edited."""


def starter() -> str:
    """What a new shop starts from: a window and limits, and no rules."""
    return files("orders.policy").joinpath("starter.toml").read_text("utf-8")


def example() -> str:
    """The sample shop's policy. Scenario files that name no policy rely on its exact terms."""
    return files("orders.policy").joinpath("sample_shop.toml").read_text("utf-8")


def active_version() -> PolicyVersion | None:
    return PolicyVersion.objects.order_by("-number").first()


def active_number() -> int:
    """Zero if no policy has been activated."""
    version = active_version()
    return version.number if version else 0


def active_policy() -> tuple[int | None, Policy]:
    """The version and terms that decide refunds. They come from the log, not from the row.

    While the two differ, or the entry fails its hash, nothing is allowed automatically.
    """
    logged, agrees = _active_in_log()
    content = logged.content if logged else None
    policy = _parse_once(content["source"]) if content else Policy()
    if not agrees:
        policy = replace(policy, rules=(HOLD_ALL, *policy.rules), actions={})
    return content["version"] if content else None, policy


def is_altered() -> bool:
    return not _active_in_log()[1]


def _active_in_log() -> tuple[Stored | None, bool]:
    """The last activation if it is intact, and whether the active row agrees with it."""
    latest = _activations().order_by("-seq")[:1]
    row, logged = active_version(), next(intact(latest), None)
    if (row and logged and not _problem(row.number, row, logged)) or not (row or latest.exists()):
        return logged, True
    if active_version() != row:
        # A version was activated between the two reads.
        return _active_in_log()
    failures.remember(ALTERED)
    return logged, False


def activate(source: str, *, by: User | None = None, replaces: int | None = None) -> PolicyVersion:
    """Make a new version, unless this text is already the active one.

    `replaces` is the `active_number()` that the person saw. If it is given and is no longer the
    active one, this raises PolicyChanged.
    """
    parse_policy(source)
    stream = log.system_stream(STREAM)
    with transaction.atomic():
        log.lock(stream)
        current = active_version()
        if current and current.source == source and not is_altered():
            return current
        active = current.number if current else 0
        if replaces not in (None, active):
            raise PolicyChanged(f"Version {active} was activated in the meantime.")
        # The log is counted too, so that a deleted row's number is not used again.
        number = max(active, _activations().count()) + 1
        content = {"version": number, "source": source}
        log.record(stream, ACTIVATED, content, log.actor_of(by.pk if by else None))
        return PolicyVersion.objects.create(number=number, source=source, created_by=by)


def is_paused() -> bool:
    return Pause.objects.exists()


def set_paused(paused: bool, *, by: User) -> None:
    stream = log.system_stream(STREAM)
    with transaction.atomic():
        log.lock(stream)
        if paused == is_paused():
            return
        if paused:
            Pause.objects.create(by=by)
        else:
            Pause.objects.all().delete()
        log.record(stream, PAUSED if paused else RESUMED, {}, log.actor_of(by.pk))


def logged_source(number: int) -> str | None:
    """A version's text as it was activated, or None if the log has no intact entry for it."""
    entry = _activation(number)
    return entry.content["source"] if entry and entry.content else None


def problem_of(number: int) -> str:
    """What is wrong with a version's row or entry, if anything is."""
    row = PolicyVersion.objects.filter(number=number).first()
    return _problem(number, row, _activation(number))


def match_policies(streams: Q) -> Iterator[Fault]:
    """For verification: compare every version and the pause with the log."""
    yield from confirmed(_differences, streams)
    named = Stream.objects.exclude(name="")
    if PolicyVersion.objects.exists() and not named.filter(name=STREAM).exists():
        yield Fault(None, None, "A policy is stored, and the log has no policy stream.")


def _differences(streams: Q) -> Iterator[Fault]:
    if not (stream := Stream.objects.alias(stream_id=F("id")).filter(streams, name=STREAM).first()):
        return
    rows = PolicyVersion.objects.in_bulk()
    logged = {(entry.content or {})["version"]: entry for entry in intact(_activations())}
    for number in sorted(rows.keys() | logged.keys()):
        entry = logged.get(number)
        if problem := _problem(number, rows.get(number), entry):
            yield Fault(stream.id, entry.seq if entry else None, problem)
    switched = stream.entries.filter(kind__in=(PAUSED, RESUMED)).order_by("seq").last()
    paused_by = [switched.actor] if switched and switched.kind == PAUSED else []
    if [log.actor_of(pause.by_id) for pause in Pause.objects.all()] != paused_by:
        yield Fault(stream.id, None, "the pause of automatic refunds differs from the log")


def _problem(number: int, row: PolicyVersion | None, entry: Stored | None) -> str:
    if not entry:
        return f"policy version {number} has no intact entry in the log"
    if not row:
        return f"policy version {number} is in the log, and its row was deleted"
    if entry.content != {"version": number, "source": row.source}:
        return f"policy version {number} differs from the log in its text"
    if entry.actor != log.actor_of(row.created_by_id):
        return f"policy version {number} differs from the log in its author"
    return ""


def _activations() -> QuerySet[Entry]:
    return Entry.objects.filter(kind=ACTIVATED)


def _activation(number: int) -> Stored | None:
    entries = _activations().filter(body__content__startswith=f'{{"version":{number},')
    return next(intact(entries), None)
