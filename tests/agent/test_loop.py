import subprocess
import sys
import threading

import pytest

from support_agent.agent import Agent, ExecutionContext, Tool, ToolError
from support_agent.agent.context import Event, Kind
from support_agent.agent.prompt import DEFAULT_INSTRUCTIONS
from support_agent.llm import Reply, ToolCall
from support_agent.llm.types import ToolResults

ANY = {"type": "object"}
NUMBER = {
    "type": "object",
    "properties": {"n": {"type": "number", "description": "A count."}, "s": {"type": "string"}},
    "required": ["n"],
    "additionalProperties": False,
}


class Scripted:
    """Each step is a text, or a list of (name, arguments). The last step repeats."""

    def __init__(self, *steps):
        self.steps, self.requests = list(steps), []

    def respond(self, request, on_text):
        self.requests.append(request)
        step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        if isinstance(step, str):
            return Reply(step)
        return Reply(calls=[ToolCall(f"c{n}", *c) for n, c in enumerate(step)], stop="tool_use")


class Recorder:
    def __init__(self, refuse=None):
        self.events, self.refuse = [], refuse

    def record(self, events):
        if any(event.kind == self.refuse for event in events):
            raise OSError("the disk is full")
        self.events += events

    def draft(self, text):
        pass


def outcomes(context):
    rounds = (message for message in context.history if isinstance(message, ToolResults))
    return [outcome for message in rounds for _, outcome in message.results]


def begin(agent, journal):
    context = ExecutionContext()
    journal.events.append(Event(Kind.MESSAGE, {"turn": "t1", "text": "Hello"}))
    context.apply(journal.events[0])
    agent.start(context, journal, "t1")
    return context


def test_it_runs_with_no_django():
    program = (
        "import sys; from support_agent.agent import Agent;"
        "print(Agent('rules').run('Thanks').result.text, 'django' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "You are welcome. False\n"


@pytest.mark.parametrize(
    ("given", "sent"), [(None, DEFAULT_INSTRUCTIONS), ("Be brief", "Be brief")]
)
def test_instructions_replace_the_default_prompt(given, sent):
    model = Scripted("Hi")
    Agent(model, [], given).run("Hello")
    assert model.requests[0].instructions == sent


def test_a_tool_that_asks_for_the_context_gets_it_and_keeps_state_across_turns():
    def count(context):
        context.state["calls"] = context.state.get("calls", 0) + 1
        return [context.execution_id, context.step, len(context.history)]

    agent = Agent(
        Scripted([("count", {})], "One", [("count", {})], "Two"), [Tool("count", "", ANY, count)]
    )
    context = agent.run("First")
    first_id = context.execution_id
    agent.run("Second", context)

    assert [o["result"] for o in outcomes(context)] == [
        [first_id, 1, 2],
        [context.execution_id, 1, 6],
    ]
    assert first_id != context.execution_id
    assert (context.state, context.result.text) == ({"calls": 2}, "Two")


def test_lookups_finish_before_writes_and_results_keep_call_order():
    ran = []
    tools = [
        Tool("write", "", ANY, lambda n: ran.append(f"write {n}") or n),
        Tool("read", "", ANY, lambda n: ran.append("read") or n, read_only=True),
    ]
    calls = [("write", {"n": 1}), ("read", {"n": 2}), ("write", {"n": 3})]
    context = Agent(Scripted(calls, "Done"), tools).run("Go")
    assert ran == ["read", "write 1", "write 3"]
    assert [outcome["result"] for outcome in outcomes(context)] == [1, 2, 3]


def test_a_lookup_that_hangs_times_out_alone():
    release = threading.Event()
    tools = [
        Tool("slow", "", ANY, release.wait, read_only=True, timeout=0.05),
        Tool("quick", "", ANY, lambda: 1, read_only=True),
    ]
    context = Agent(Scripted([("slow", {}), ("quick", {})], "Done"), tools).run("Go")
    release.set()
    slow, quick = outcomes(context)
    assert (slow["error"]["kind"], quick) == ("timeout", {"ok": True, "result": 1})


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "'n' is a required property"),
        ({"n": "1"}, "$.n: '1' is not of type 'number'. A count."),
        ({"n": 1, "m": 2}, "The fields are: n, s."),
        ({"n": float("nan")}, "$.n: NaN"),
        ({"n": 1, "s": "a\x00"}, "$.s: remove the NUL"),
        ({"n": 1, "s": "\ud800"}, "$.s: remove the NUL character or lone surrogate"),
        ({"n": nested(900)}, "nest more than"),
        ({"n": [0] * 6000}, "more than 5000 values"),
        ('{"n": 1', "one well-formed JSON object"),
    ],
)
def test_bad_arguments_never_reach_the_tool_and_the_run_goes_on(arguments, message):
    ran = []
    tool = Tool("t", "", NUMBER, lambda **values: ran.append(values))
    context = Agent(Scripted([("t", arguments)], "Sorry"), [tool]).run("Go")
    [outcome] = outcomes(context)
    assert (ran, outcome["error"]["kind"], context.result.text) == ([], "invalid_input", "Sorry")
    assert message in outcome["error"]["message"]


def test_only_a_tool_error_shows_its_message():
    def leak():
        raise RuntimeError("password=hunter2")

    def refuse():
        raise ToolError("not_found", "No such thing.")

    tools = [Tool("leak", "", ANY, leak), Tool("refuse", "", ANY, refuse)]
    context = Agent(Scripted([("leak", {}), ("refuse", {}), ("nope", {})], "Ok"), tools).run("Go")
    errors = [outcome["error"] for outcome in outcomes(context)]
    assert [error["kind"] for error in errors] == ["tool_error", "not_found", "unknown_tool"]
    assert "hunter2" not in repr(context.history)
    assert errors[1]["message"] == "No such thing."


def test_a_model_that_never_stops_is_stopped():
    model = Scripted([("t", {})])
    context = Agent(model, [Tool("t", "", ANY, lambda: 1)], max_rounds=3).run("Go")
    assert (len(model.requests), context.result.status) == (3, "handed_off")


def test_a_call_that_cannot_be_logged_does_not_run():
    ran, journal = [], Recorder(refuse=Kind.TOOL_CALLED)
    agent = Agent(Scripted([("t", {})]), [Tool("t", "", ANY, lambda: ran.append(1))])
    with pytest.raises(OSError, match="disk is full"):
        agent.advance(begin(agent, journal), journal)
    assert ran == []


@pytest.mark.parametrize(("repeatable", "runs"), [(False, 1), (True, 2)])
def test_after_a_crash_a_write_is_repeated_only_if_it_says_that_is_safe(repeatable, runs):
    ran, journal = [], Recorder(refuse=Kind.TOOL_FINISHED)
    tool = Tool("t", "", ANY, lambda: ran.append(1), repeatable=repeatable)
    agent = Agent(Scripted([("t", {})], "Done"), [tool])
    with pytest.raises(OSError, match="disk is full"):
        agent.advance(begin(agent, journal), journal)

    journal.refuse = None
    resumed = ExecutionContext.fold(journal.events)
    agent.advance(resumed, journal, resumed=True)

    assert (len(ran), resumed.result.text) == (runs, "Done")
    assert ExecutionContext.fold(journal.events) == resumed
