"""What `doctor` checks. Each check returns what it found, or raises CheckFailed with the fix."""

import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import CommandError
from django.db import DatabaseError, connection
from django.utils import timezone

from audit import failures, missing_checkpoints, publishing, tree
from audit.health import health
from audit.models import Seal
from audit.rows import alarm_if_unreadable
from orders import policies
from orders.models import Order, Payment, Store
from orders.platforms import PlatformError
from orders.shopify import connection as store_connection
from orders.shopify import webhooks as store_webhooks
from support_agent.celery import app
from support_agent.conversations import heartbeats
from support_agent.conversations.agents import check_planner
from support_agent.conversations.prompts import instructions
from support_agent.llm import ModelError, Request
from support_agent.mail import checks as mail
from support_agent.operations import keys, startup, write_checks
from support_agent.operations.metrics import queue_ages
from support_agent.operations.triggers import missing_triggers
from support_agent.tools import mcp_servers, registry
from support_agent.webhooks.models import Endpoint

OVERDUE_SECONDS = 300
# A connection does part of its job without any of the other scopes.
NEEDED_SCOPES = {"read_orders", "write_orders"}


class CheckFailed(Exception):
    pass


@dataclass(frozen=True)
class Finding:
    check: str
    # None if the check was skipped.
    ok: bool | None
    detail: str


def disk() -> str:
    for folder in write_checks.written_folders():
        try:
            write_checks.check_folder(folder)
        except OSError as error:
            raise CheckFailed(
                f"Cannot write in {folder}: {error.strerror}. Free some space there, or make it "
                "writable."
            ) from None
    return "Files can be written."


def database() -> str:
    if connection.vendor == "postgresql":
        # Not through the pool, which would wait half a minute and then hide the cause.
        driver = import_module("psycopg")
        try:
            driver.connect(**{**connection.get_connection_params(), "connect_timeout": 5}).close()
        except driver.Error as error:
            cause = _first_line(error)
            raise CheckFailed(f"{cause}. Start PostgreSQL, or correct DATABASE_URL.") from None
    with connection.cursor() as cursor:
        connection.introspection.table_names(cursor)
    try:
        write_checks.check_postgresql()
    except DatabaseError as error:
        raise CheckFailed(
            f"{_first_line(error)}. Give PostgreSQL more disk space, or set DATABASE_URL to a "
            "server that takes writes."
        ) from None
    return f"{connection.display_name} answers."


def durability() -> str:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            for name in ("fsync", "synchronous_commit"):
                cursor.execute(f"SHOW {name}")
                if cursor.fetchone() == ("off",):
                    raise CheckFailed(f"A power cut could lose a paid refund. Turn {name} on.")
    return "A commit reaches the disk."


def migrations() -> str:
    startup.check_migrated()
    return "All are applied."


def triggers() -> str:
    if missing := missing_triggers():
        raise CheckFailed(
            f"Missing or switched off: {', '.join(missing)}. Run `support-agent audit_verify`, "
            "then `support-agent doctor --mend-triggers` as the tables' owner."
        )
    return "The log and the policies refuse changes."


def key_files() -> str:
    keys.check(settings.KEYS)
    for path in (settings.HOME / "keys").glob("*"):
        if stat.S_IMODE(path.stat().st_mode) & 0o077:
            raise CheckFailed(f"Other users can read {path}. Run: chmod 600 on it.")
    return "They are those of the database."


def broker() -> str:
    if settings.EMBEDDED:
        return "None is set, so `serve` is the worker too."
    startup.check_redis_client()
    try:
        with app.connection_for_write() as redis:
            redis.ensure_connection(max_retries=0)
    except Exception as error:
        place = urlsplit(settings.CELERY_BROKER_URL).netloc.rpartition("@")[2]
        raise CheckFailed(
            f"Redis at {place} cannot be used: {type(error).__name__}. Start it, or correct "
            "CELERY_BROKER_URL."
        ) from None
    return "Redis answers."


def workers() -> str:
    if not (count := heartbeats.workers_alive()):
        raise CheckFailed(
            f"None is alive. Run: support-agent {'serve' if settings.EMBEDDED else 'worker'}"
        )
    if late := [name for name, age in queue_ages().items() if age > OVERDUE_SECONDS]:
        raise CheckFailed(
            f"Work is overdue in: {', '.join(late)}. Read the workers' log, or add workers."
        )
    return f"{count} alive, and no work is overdue."


def sealing() -> str:
    # Read the store here too, since no worker may be running to raise these alarms.
    with failures.remembering_alarms(), alarm_if_unreadable():
        published = publishing.newest()
        tree.check_against(tree.signed_checkpoint(Seal.objects.first()), published)
        missing_checkpoints.check_store()
    state = health()
    if state.alarm:
        raise CheckFailed(f"{state.alarm} Run `support-agent audit_verify` for the details.")
    if state.lagging:
        raise CheckFailed(
            f"An entry has waited {state.lag_seconds:.0f} seconds for a checkpoint. Start a "
            "worker, or run: support-agent audit_seal"
        )
    return f"The lag is {state.lag_seconds:.0f} seconds."


def model() -> str:
    check_planner()
    found = f"{settings.MODEL} is set up. It was not asked for a reply."
    if not settings.MODEL.startswith(("openai:", "text:")):
        return found
    # Imported here because it needs the SDK, which is optional.
    from support_agent.llm import ollama

    prompt = Request(instructions(), [tool.definition for tool in registry.all_tools()], [])
    try:
        return ollama.check_context(settings.MODEL, prompt) or found
    except ModelError as error:
        raise CheckFailed(str(error)) from None


def mcp_tools() -> str:
    if not (servers := mcp_servers.servers()):
        return "No MCP server is set."
    problems = []
    for server in servers:
        if server.connect().exception():
            problems.append(f"The MCP server {server.config.name} is out of reach.")
        problems += server.left_out.values()
    if problems:
        fix = "Mend the server, or its entry in SUPPORT_AGENT_MCP_FILE."
        raise CheckFailed("\n".join([*problems, fix]))
    return "Every allowed tool can be used."


def policy() -> str:
    if policies.is_altered():
        raise CheckFailed(
            f"{policies.ALTERED}, so every refund waits. Run `support-agent audit_verify`, then "
            "load your own copy with: support-agent policy load FILE"
        )
    if not (version := policies.active_version()):
        raise CheckFailed(
            "None is active, so every refund waits. Set one on the Policy page, or run: "
            "support-agent policy load FILE"
        )
    return f"Version {version.number} is active."


def gateway() -> str:
    if not Payment.objects.filter(gateway=Payment.Gateway.STRIPE).exists():
        return "No payment is at Stripe."
    if not settings.STRIPE_API_KEY.startswith(("sk_", "rk_")):
        raise CheckFailed(
            "Payments are at Stripe. Set STRIPE_API_KEY to a secret or restricted key."
        )
    if not Endpoint.objects.filter(kind=Endpoint.Kind.STRIPE, active=True).exists():
        raise CheckFailed(
            "Nothing tells us of disputes. Add Stripe's webhook under Setup, or run: "
            "support-agent add_webhook stripe --kind stripe --secret SECRET"
        )
    return "Stripe has a key and a webhook. No request was sent to it."


def shopify() -> str:
    meant = settings.SHOPIFY_SHOP or settings.SHOPIFY_CLIENT_ID or settings.SHOPIFY_ACCESS_TOKEN
    if not (meant or (Store.objects.exists() and Order.objects.exclude(platform="").exists())):
        return "No store is connected."
    try:
        store = store_connection.check()
    except PlatformError as error:
        known = Store.objects.first()
        raise CheckFailed("\n".join([str(error), *(_history(known) if known else ())])) from None
    missing, errors = store_connection.missing_scopes(store), store.report.get("errors", [])
    lines = [
        f"{store.name} ({store.domain}) answers, with API version {store.api_version}.",
        f"Supervised mode is {'on' if store.supervised else 'off'}.",
        *_history(store),
        *(f"The last sync failed. {error} Sync again on the Shop page." for error in errors),
        *(f"The app lacks the scope {scope}. {cost}" for scope, cost in missing.items()),
        *store_connection.warnings_for(store),
        *filter(None, [store_webhooks.why_none(store)]),
    ]
    withheld = store.customer_data in store_connection.NO_CUSTOMER_DATA
    if errors or NEEDED_SCOPES & missing.keys() or withheld:
        raise CheckFailed("\n".join(lines))
    return "\n".join(lines)


def _history(store: Store) -> list[str]:
    def when(moment: datetime | None) -> str:
        return f"{timezone.localtime(moment):%Y-%m-%d %H:%M %Z}" if moment else "none yet"

    return [f"Last sync: {when(store.synced_at)}. Last webhook: {when(store.last_webhook_at)}."]


DATABASE_CHECKS = {
    "durability": durability,
    "triggers": triggers,
    "keys": key_files,
    "workers": workers,
    "sealing": sealing,
    "policy": policy,
    "gateway": gateway,
    "shopify": shopify,
    "mailbox": mail.reading,
    "sending": mail.sending,
}


def findings() -> Iterator[Finding]:
    yield _run("disk", disk)
    yield (reachable := _run("database", database))
    yield (migrated := _run("migrations", migrations) if reachable.ok else _skip("migrations"))
    for name, check in DATABASE_CHECKS.items():
        yield _run(name, check) if migrated.ok else _skip(name)
    yield _run("broker", broker)
    yield _run("model", model)
    yield _run("mcp", mcp_tools)


def _skip(name: str) -> Finding:
    return Finding(name, None, "Mend the database first.")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _run(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except (CheckFailed, CommandError, ImproperlyConfigured, publishing.Alarm) as error:
        return Finding(name, False, str(error))
    except DatabaseError as error:
        return Finding(name, False, f"{error}. Check DATABASE_URL and SUPPORT_AGENT_HOME.")
