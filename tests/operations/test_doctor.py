import json
from contextlib import suppress
from uuid import uuid4

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from audit import sealing
from orders.shopify.sync import sync_now
from support_agent.conversations import heartbeats
from support_agent.operations import keys, triggers
from tests import environment
from tests.support.planners import ollama, planner
from tests.support.product import command, output_of
from tests.support.servers import free_port
from tests.support.shop import Chat, add_order, later, set_policy

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def ills(capsys, monkeypatch):
    """A sound installation, and what `doctor` finds wrong with it."""
    set_policy()
    sealing.seal()
    keys.enrol()
    heartbeats.beat(uuid4())

    def examine(*options):
        with suppress(CommandError):
            call_command("doctor", "--json", *options)
        checks = json.loads(capsys.readouterr().out)["checks"]
        found = {check["check"]: check["detail"] for check in checks if not check["ok"]}
        # The tests' PostgreSQL does without fsync, for speed.
        assert ("Turn fsync on" in found.pop("durability", "")) == environment.ON_POSTGRESQL
        return found

    assert examine() == {}
    return examine


def test_it_names_the_fix_for_a_dead_worker_and_for_a_log_left_unsealed(ills):
    Chat()
    with later(minutes=5):
        found = ills()

    assert found.keys() == {"workers", "sealing"}
    assert "support-agent serve" in found["workers"]
    assert "audit_seal" in found["sealing"]


def test_it_names_the_fix_for_settings(ills, settings):
    add_order(gateway="stripe")
    settings.MODEL, settings.KEYS = "anthropic", {"audit-mac": [b"other"]}

    found = ills()
    assert found.keys() == {"gateway", "model", "keys"}
    assert "STRIPE_API_KEY" in found["gateway"]
    assert "ANTHROPIC_API_KEY" in found["model"]
    assert "audit-mac. Set SUPPORT_AGENT_KEYS" in found["keys"]
    settings.STRIPE_API_KEY = "sk_test_loopback"
    assert "add_webhook stripe" in ills()["gateway"]


@pytest.mark.parametrize("name", ["openai:small", "text:small"])
def test_it_says_when_ollamas_context_is_too_small(ills, monkeypatch, settings, name):
    with ollama(name, monkeypatch, settings, context=4096) as api:
        detail = ills()["model"]
        api.context = 16384
        assert ills() == {}
    assert "a context of 4,096 tokens" in detail
    assert "OLLAMA_CONTEXT_LENGTH" in detail
    assert api.requests == []


def test_it_says_when_ollama_lacks_the_model(ills, monkeypatch, settings):
    with ollama("openai:other", monkeypatch, settings, context=16384):
        assert "model 'other' not found" in ills()["model"]


def test_another_compatible_server_passes_until_it_stops(ills, monkeypatch, settings):
    with planner("openai:small", monkeypatch, settings):
        assert ills() == {}
    assert "OPENAI_BASE_URL failed: ConnectError" in ills()["model"]


def test_it_knows_every_trigger_and_mends_a_missing_one(ills):
    expected = {name for table in triggers.GUARDED for name in triggers.names_for(table)}
    # The others keep the search index of the help articles up to date, and guard nothing.
    assert {name for name in triggers.working_triggers() if "help_" not in name} == expected
    with connection.cursor() as cursor:
        cursor.execute(
            "ALTER TABLE audit_entry DISABLE TRIGGER audit_entry_guard"
            if environment.ON_POSTGRESQL
            else "DROP TRIGGER audit_entry_no_delete"
        )

    assert "audit_entry_" in ills()["triggers"]
    assert ills("--mend-triggers") == {}


def test_with_no_database_or_broker_it_says_so_and_goes_on(tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    env = {"SUPPORT_AGENT_HOME": str(tmp_path), "CELERY_BROKER_URL": f"redis://:hush@{nowhere}"}

    down = command("doctor", env={**env, "DATABASE_URL": f"postgresql://me:hush@{nowhere}/db"})
    fresh = command("doctor", env={**env, "DATABASE_URL": ""})

    assert down.returncode == 1
    assert down.stderr.strip() == "CommandError: To be mended: database, broker."
    assert "Start PostgreSQL" in down.stdout
    assert "hush" not in down.stdout
    assert "Run: support-agent migrate" in fresh.stdout


def shopify_check(capsys):
    with suppress(CommandError):
        call_command("doctor", "--json")
    checks = json.loads(capsys.readouterr().out)["checks"]
    return next(check for check in checks if check["check"] == "shopify")


def test_it_shows_a_live_store_with_its_limits(shopify, capsys):
    shopify.scopes.discard("read_all_orders")
    shopify.version = "2027-04"
    output_of("shopify", "sync")
    capsys.readouterr()

    found = shopify_check(capsys)

    assert found["ok"]
    assert found["detail"].startswith(f"{shopify.name} ({shopify.shop})")
    assert "Last sync: 20" in found["detail"]
    assert "Last webhook: none yet" in found["detail"]
    assert "lacks the scope read_all_orders" in found["detail"]
    assert "Upgrade support-agent" in found["detail"]


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda api: api.scopes.discard("write_orders"), "lacks the scope write_orders"),
        (lambda api: setattr(api, "customer_data_level", 0), "Access requests"),
        (lambda api: setattr(api, "client_secret", "rotated"), "SHOPIFY_CLIENT_SECRET"),
        (lambda api: api.fail("productsCount", 503, times=3) and sync_now(), "last sync failed"),
    ],
)
def test_it_fails_for_a_store_that_cannot_do_its_job(shopify, capsys, harm, message):
    harm(shopify)
    found = shopify_check(capsys)
    assert found["ok"] is False
    assert message in found["detail"]


def test_it_fails_for_live_orders_whose_store_has_left_the_settings(shopify, settings, capsys):
    shopify.add_order()
    sync_now()
    settings.SHOPIFY_SHOP = settings.SHOPIFY_CLIENT_ID = ""
    assert "SHOPIFY_SHOP is not set" in shopify_check(capsys)["detail"]
