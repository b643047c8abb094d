import json
import os
import sys
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError

from support_agent.agent.tool import Interrupted
from support_agent.conversations.agents import check_planner
from support_agent.conversations.journal import AuditJournal
from support_agent.operations import diagnostics
from support_agent.tools import TOOLS, AddedTool, mcp_servers, registry
from tests.support import servers
from tests.support.messages_api import use
from tests.support.shop import Chat, add_order, faults, work_later

pytestmark = pytest.mark.any_database

PROGRAM = [sys.executable, str(Path(servers.__file__).with_name("mcp_server.py"))]
ALLOWED = """
[servers.depot.tools]
stock = { read_only = true, impersonal = true }
label = { customer_argument = "customer" }
variables = { read_only = true }
hang = {}
die = {}
missing = {}
search = { read_only = true, impersonal = true }
"""
STOCK = ("depot_stock", {"sku": "mug"})


@pytest.fixture
def calls(tmp_path, monkeypatch):
    path = tmp_path / "calls"
    path.touch()
    monkeypatch.setenv("CALLS", str(path))
    return lambda: path.read_text().splitlines()


@pytest.fixture
def configure(tmp_path, settings):
    opened = []

    def write(text):
        settings.MCP_FILE = tmp_path / "mcp.toml"
        settings.MCP_FILE.write_text(text)
        mcp_servers.servers.cache_clear()
        opened.extend(mcp_servers.servers())
        registry.prepare()

    yield write
    for server in opened:
        server.close()
    mcp_servers.servers.cache_clear()


@pytest.fixture
def depot(db, claude, calls, configure):
    command = f'command = {json.dumps(PROGRAM)}\nenv = {{ CALLS = "$CALLS" }}\ntimeout = 3'
    configure(f"[servers.depot]\n{command}\n{ALLOWED}")


def outcomes(chat, claude, *rounds):
    claude.will(*([use(*call) for call in calls] for calls in rounds), "Done")
    state = chat.say("Go")
    assert state["status"] == "answered"
    found = [call["outcome"] for call in state["tool_calls"]]
    return [outcome["result"] if outcome["ok"] else outcome["error"]["kind"] for outcome in found]


def test_tools_are_allow_listed_validated_logged_and_kept_to_one_customer(depot, claude, calls):
    wrong = [("depot_stock", {"sku": 1}), ("depot_stock", {"sku": "x"}), ("depot_unlisted", {})]
    *found, seen = outcomes(Chat(), claude, [STOCK, *wrong, ("depot_variables", {})])
    assert found == [{"left": 3}, "invalid_input", "tool_error", "unknown_tool"]
    assert ("CALLS" in seen["result"], "ANTHROPIC" in seen["result"]) == (True, False)
    assert (sorted(calls()), faults()) == (["stock mug", "stock x"], [])
    assert [tool.name for tool in registry.all_tools()[len(TOOLS) :] if not tool.read_only] == [
        *("depot_label", "depot_hang", "depot_die")
    ]

    labels = [("depot_label", {"context": "c", **who}) for who in ({}, {"customer": "U-2"})]
    found = outcomes(Chat(add_order().customer), claude, [*labels, ("depot_variables", {})])
    assert (found, calls()[2:]) == (
        [{"result": "made"}, "forbidden", "unknown_tool"],
        ["label U-117 c"],
    )
    offered = [tool["name"] for tool in claude.requests[-1]["tools"]]
    assert [name for name in offered if "depot" in name] == ["depot_stock", "depot_label"]


def test_a_tool_that_a_provider_would_refuse_is_left_out_and_doctor_says_why(depot, claude):
    assert outcomes(Chat(), claude, [STOCK]) == [{"left": 3}]
    with pytest.raises(diagnostics.CheckFailed) as raised:
        diagnostics.mcp_tools()
    assert "The argument 'filter[name]' of depot_search must be named" in str(raised.value)
    assert "The tool missing of the MCP server depot is left out" in str(raised.value)


def test_doctor_names_a_server_that_is_out_of_reach(configure, tmp_path):
    configure(f"[servers.depot]\ncommand = {json.dumps([str(tmp_path / 'absent')])}\n{ALLOWED}")
    with pytest.raises(diagnostics.CheckFailed, match="depot is out of reach"):
        diagnostics.mcp_tools()


@pytest.mark.parametrize("name", ["", "a b", "größe", "x" * 65, "a\n"])
def test_an_apps_tool_with_such_an_argument_stops_the_start_only_with_claude(
    name, claude, monkeypatch, settings
):
    tool = AddedTool("find", "Finds.", {"type": "object", "properties": {name: {}}}, print)
    monkeypatch.setattr(registry, "_of_apps", lambda: [tool])
    with pytest.raises(CommandError, match="must be named with at most 64"):
        check_planner()

    settings.MODEL = "rules"
    check_planner()


@pytest.mark.parametrize(("tool", "kind"), [("hang", "timeout"), ("die", "tool_error")])
def test_a_server_that_hangs_or_dies_is_replaced_and_its_write_is_not_repeated(
    depot, claude, calls, tool, kind
):
    found = outcomes(Chat(), claude, *[[(f"depot_{tool}", {})]] * 2, [STOCK])
    assert (found, calls()) == ([kind, "tool_error", {"left": 3}], [tool, "stock mug"])


def test_a_write_is_not_repeated_after_a_crash(depot, claude, calls, monkeypatch):
    record = AuditJournal.record

    def crash(journal, events):
        if events[0].kind == "tool.finished":
            raise Interrupted
        record(journal, events)

    chat = Chat()
    claude.will([use("depot_label", {"context": "c"})], "Done")
    with monkeypatch.context() as patch:
        patch.setattr(AuditJournal, "record", crash)
        assert chat.say("Go")["status"] == "running"
    work_later(minutes=1)
    assert chat.state["tool_calls"][0]["outcome"]["error"]["may_have_run"]
    assert (chat.state["status"], calls()) == ("answered", ["label anyone c"])


def test_a_server_over_http_joins_once_it_is_up(db, claude, calls, configure, monkeypatch, caplog):
    port = servers.free_port()
    configure(f'[servers.depot]\nurl = "http://127.0.0.1:{port}/mcp"\n{ALLOWED}')
    assert outcomes(Chat(), claude, [STOCK]) == ["unknown_tool"]
    assert "depot is out of reach" in caplog.text
    with servers.Daemon([*PROGRAM, str(port)], lambda: servers.is_listening(port), env=os.environ):
        monkeypatch.setattr("support_agent.tools.mcp_client.RETRY_SECONDS", 0)
        servers.eventually(lambda: registry.all_tools()[len(TOOLS) :])
        assert outcomes(Chat(), claude, [STOCK]) == [{"left": 3}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[servers", "not valid TOML"),
        ('[servers.a]\ncommand = ["x"]', "'tools' is a required"),
        ('[servers.a]\ncommand = ["x"]\ntools.t = { readonly = true }', "'readonly'"),
        ("[servers.a]\ntools.t = {}", "either a command or a url"),
        ('[servers.a]\ncommand = ["x"]\nenv.A = "$NOT_SET"\ntools.t = {}', "'NOT_SET'"),
        ('[servers.get]\ncommand = ["x"]\ntools.order = {}', "Two tools are named get_order"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(configure, text, cause):
    with pytest.raises(ImproperlyConfigured, match=cause):
        configure(text)
