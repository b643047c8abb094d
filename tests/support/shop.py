"""Short ways to do what the product's users do."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from datetime import timedelta
from uuid import UUID

import time_machine
from django.conf import settings
from django.contrib.auth.models import User
from django.core.cache import caches
from django.db import connection, transaction
from django.db.models import Q
from django.test import Client
from django.utils import timezone

from audit import log
from audit.models import Stream
from audit.verification import Verification
from orders import approvals, policies
from orders.actions import steps
from orders.importing.documents import read_order
from orders.importing.saving import save_order
from orders.models import Order, Refund
from orders.refunds.balances import balance_of
from support_agent.access.accounts import add_user
from support_agent.conversations import intake, ledger_updates, runner, summaries
from support_agent.mail.tasks import send_email
from support_agent.worker import sweeper
from tests.support.factories import OrderFactory
from tests.support.signing import signed_headers

LIMITS = "".join(
    f'[limits.{currency}]\nautomatic = "1000000"\n'
    for currency in ("USD", "JPY", "KWD", "INR", "ISK", "UGX", "MGA", "HUF")
)
KEPT_TABLES = {
    *("django_migrations", "django_content_type"),
    *("auth_permission", "auth_group", "auth_group_permissions"),
}


def add_order(**fields):
    document = OrderFactory(**fields)
    save_order(read_order(document))
    return Order.objects.get(shop_id=document["id"])


def set_policy(source="", limits=LIMITS):
    """Top-level keys must come before any table, so the limits go last."""
    return policies.activate(f"{source}\n{limits}")


def user(name="staff", role=None):
    found = User.objects.filter(username=name).first()
    return found or add_user(name, role or name, email=f"{name}@example.com").user


def call_tool(name, arguments, *, by=None, customer=None):
    by, call = by or user(), intake.clean_call(name, arguments)
    with transaction.atomic():
        conversation = intake.open_conversation("tool", name, by=by, customer=customer)
        run = intake.add_call(conversation.pk, call, by=by)
    assert runner.finish(run, 60)
    return summaries.tool_calls(log.read(conversation.pk))[0]["outcome"]


def ask_refund(order_id="A-8821", *, by=None, reason="changed_mind", units=None, **what):
    """`units` maps line ids to quantities. With nothing named, it asks for everything."""
    if units:
        what["lines"] = [{"line_id": key, "quantity": n} for key, n in units.items()]
    if "amount" in what:
        what.setdefault("currency", "USD")
    arguments = {"order_id": order_id, "reason": reason, **(what or {"everything": True})}
    return call_tool("refund", arguments, by=by)


def refund(*args, **kwargs):
    outcome = ask_refund(*args, **kwargs)
    assert outcome["ok"], outcome
    return Refund.objects.get(pk=outcome["result"]["id"])


def denial(*args, **kwargs):
    outcome = ask_refund(*args, **kwargs)
    assert outcome.get("error", {}).get("kind") == "denied", outcome
    return outcome["error"]


def codes(made):
    return [reason["code"] for reason in made.reasons]


def approve(made, name="approver", comment=""):
    approvals.approve(made.pk, by=user(name, "approver"), comment=comment)
    ledger_updates.follow_through(made.pk)
    return fresh(made)


def fresh(row):
    return type(row).objects.get(pk=row.pk)


def left(order):
    return balance_of(fresh(order)).left


def work():
    """Do, in this thread, what a worker would find due."""
    for task, queue, field, filters in sweeper.TASKS:
        if task is send_email:
            approvals.expire_holds()
            steps.expire_holds()
            ledger_updates.deliver_all()
        for key, _ in queue.due_keys(field, **filters):
            task(str(key) if isinstance(key, UUID) else key)


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def work_later(**span):
    with later(**span):
        work()


class Chat:
    def __init__(self, customer=None, by=None, confirm=False, channel="api"):
        self.by = by
        with transaction.atomic():
            opened = intake.open_conversation(
                channel, "Chat", by=by, customer=customer, confirm=confirm
            )
        self.id = opened.pk

    def say(self, words):
        intake.add_message(self.id, words, by=self.by)
        runner.work_on(self.id)
        return self.state

    @property
    def state(self):
        return summaries.conversation_json(self.id)

    def entries(self, kind=None):
        return [entry for entry in log.read(self.id) if kind in (None, entry.kind)]


class Api:
    def __init__(self, role, name=None):
        self.credentials = add_user(name or f"api-{role}", role)
        self.client = Client(headers={"Authorization": f"Bearer {self.credentials.token}"})

    def get(self, path, **query):
        return self.client.get(f"/api/v1/{path}", query)

    def post(self, path, body=None, key=None):
        data = body if isinstance(body, str | bytes) else json.dumps(body or {})
        headers = {"Idempotency-Key": key} if key else {}
        return self.client.post(f"/api/v1/{path}", data, "application/json", headers=headers)


def signed_in(role, name=None):
    client = Client()
    client.force_login(user(name or role, role), "django.contrib.auth.backends.ModelBackend")
    return client


def deliver(endpoint, kind, data, **signing):
    body = json.dumps({"type": kind, "data": data})
    headers = signed_headers(endpoint.secret, body, **signing)
    return Client().post(f"/webhooks/{endpoint.name}", body, "application/json", headers=headers)


def faults():
    return list(Verification().chains(list(Stream.objects.all()), Q()))


def at_once(actions):
    """Run each action on a thread of its own, all released together. Errors are returned."""
    results, barrier = [None] * len(actions), threading.Barrier(len(actions))

    def run(index):
        barrier.wait()
        try:
            results[index] = actions[index]()
        except Exception as error:
            results[index] = error
        finally:
            connection.close()

    threads = [threading.Thread(target=run, args=[n]) for n in range(len(actions))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def every_stored_text():
    with connection.cursor() as cursor:
        rows = []
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            rows += cursor.fetchall()
    return repr(rows)


@contextmanager
def triggers_off():
    """A cursor with the powers of a database administrator."""
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL session_replication_role = replica")
        else:
            cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
            for (name,) in cursor.fetchall():
                cursor.execute(f"DROP TRIGGER {name}")
        yield cursor


class Wiper:
    """Empties the database. Django's own flush cannot: the log refuses to be deleted."""

    def __init__(self):
        if connection.vendor == "sqlite":
            connection.ensure_connection()
            self.empty = sqlite3.connect(":memory:")
            connection.connection.backup(self.empty)

    def __call__(self):
        caches["process"].clear()
        # Beside old checkpoints, an emptied database would be a rollback.
        shutil.rmtree(settings.HOME / "checkpoints", ignore_errors=True)
        shutil.rmtree(settings.MEDIA_ROOT, ignore_errors=True)
        if connection.vendor == "sqlite":
            with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=30)) as target:
                self.empty.backup(target)
            return
        tables = set(connection.introspection.table_names()) - KEPT_TABLES
        with triggers_off() as cursor:
            cursor.execute("; ".join(f"DELETE FROM {table}" for table in tables))
