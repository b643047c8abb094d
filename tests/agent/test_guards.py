import json
import time

import pytest

from support_agent.agent import Agent, ExecutionContext, Tool
from support_agent.agent.context import Kind
from support_agent.llm import Reply, ToolCall
from support_agent.llm.types import MAX_RESULT, UserMessage
from tests.agent.test_loop import ANY, NUMBER, Recorder, Scripted, begin, outcomes

ECHO = Tool("echo", "", NUMBER, lambda n: {"status": f"seen {n}"}, read_only=True)


def echo(*numbers):
    return [("echo", {"n": n}) for n in numbers]


def nudges(context):
    return [m.text for m in context.history if isinstance(m, UserMessage) and m.notice]


@pytest.mark.parametrize(
    ("steps", "requests", "reason"),
    [
        ([echo(1)], 3, "kept repeating the same call to echo"),
        ([echo(1, n) for n in range(2, 9)], 3, "kept repeating"),
        ([echo(1), echo(2), echo(3)] * 4, 5, "round in circles"),
        ([echo(f"bad {n}") for n in range(9)], 4, "only invalid calls"),
        ([[(f"nope{n}", {})] for n in range(9)], 4, "only invalid calls"),
    ],
)
def test_a_model_that_gets_nowhere_is_nudged_and_then_stopped(steps, requests, reason):
    model = Scripted(*steps)
    context = Agent(model, [ECHO]).run("Go")
    assert (context.result.status, len(model.requests)) == ("handed_off", requests)
    assert reason in context.result.reason
    assert nudges(context) == [model.requests[-1].messages[-1].text]


def test_a_nudge_that_works_ends_in_an_answer_and_the_next_turn_starts_clean():
    agent = Agent(Scripted(echo(1), echo(1), "One", echo(1), "Two"), [ECHO])
    context = agent.run("Again", agent.run("Go"))
    assert (context.result.text, len(nudges(context))) == ("Two", 1)


def test_the_same_call_with_a_new_result_is_no_repeat():
    ticks = iter(range(9))
    tool = Tool("tick", "", ANY, lambda: next(ticks))
    context = Agent(Scripted(*[[("tick", {})]] * 5, "Done"), [tool]).run("Go")
    assert (context.result.text, nudges(context)) == ("Done", [])


def test_a_crash_does_not_reset_the_guards():
    journal, model = Recorder(refuse=Kind.NUDGED), Scripted(echo(1))
    agent = Agent(model, [ECHO])
    with pytest.raises(OSError, match="disk is full"):
        agent.advance(begin(agent, journal), journal)
    journal.refuse, resumed = None, ExecutionContext.fold(journal.events)
    agent.advance(resumed, journal, resumed=True)
    assert (len(nudges(resumed)), len(model.requests)) == (1, 3)


class Busy:
    """Always has two new calls to make, at 100 tokens and some seconds a round."""

    def __init__(self, clock):
        self.clock = clock

    def respond(self, request, on_text):
        self.clock[0] += 10
        n = len(request.messages)
        calls = [ToolCall("c", *call) for call in echo(n, n + 1)]
        return Reply(calls=calls, stop="tool_use", input_tokens=90, output_tokens=10)


@pytest.fixture
def clock(monkeypatch):
    ahead, real = [0], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + ahead[0])
    return ahead


@pytest.mark.parametrize(
    ("budget", "reason"),
    [
        ({"max_rounds": 2}, "2 rounds"),
        ({"max_calls": 5}, "5 calls"),
        ({"max_tokens": 150}, "150 tokens"),
        ({"max_seconds": 19}, "19 seconds"),
    ],
)
def test_a_spent_budget_hands_off_with_what_was_found(clock, budget, reason):
    result = Agent(Busy(clock), [ECHO], **budget).run("Go").result
    assert (result.status, reason in result.reason) == ("handed_off", True)
    assert result.findings == [f'echo {{"n":{n}}} → status seen {n}' for n in (1, 2, 3, 4)]


def test_a_reply_that_never_ends_is_broken_off(clock):
    class Endless:
        def respond(self, request, on_text):
            while True:
                clock[0] += 1
                on_text("and ")

    assert "time ran out" in Agent(Endless()).run("Go").result.reason


def test_a_long_result_is_cut_short_and_can_be_read_to_its_end():
    whole = "".join(f'"{n}\\' for n in range(6000))

    class Reader:
        def respond(self, request, on_text):
            if isinstance(last := request.messages[-1], UserMessage):
                return Reply(calls=[ToolCall("c", "long", {})], stop="tool_use")
            shown.append(last.texts[0])
            reference = shown[0].rpartition('result "')[2][:10]
            offset = last.results[0][1]["result"]["next"] if shown[1:] else MAX_RESULT
            more = ToolCall("c", "read_more", {"result": reference, "offset": offset})
            return Reply(calls=[more], stop="tool_use") if offset else Reply("Read")

    shown = []
    context = Agent(Reader(), [Tool("long", "", ANY, lambda: whole)]).run("Go")
    first, *pages = outcomes(context)
    text = shown[0][:MAX_RESULT] + "".join(page["result"]["text"] for page in pages)
    assert json.loads(text) == first == {"ok": True, "result": whole}
    assert max(map(len, shown)) < MAX_RESULT + 200
    assert sum("Cut short" in part for part in shown) == 1
