import copy

import pytest

from support_agent.agent import Agent, Tool
from support_agent.llm.schemas import portable
from support_agent.tools import TOOLS
from tests.agent.test_loop import outcomes
from tests.support.messages_api import use

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("full", "sent"),
    [
        ({**TEXT, "minLength": 1, "maxLength": 2000, "pattern": r"\d", "$schema": "x"}, TEXT),
        ({"minimum": 1, "maximum": 10**6}, {"minimum": 1}),
        ({"type": "array", "maxItems": 1000}, {"type": "array", "items": {}}),
        ({"enum": ["a"]}, {**TEXT, "enum": ["a"]}),
        ({"enum": [1, 2.5]}, {"type": "number", "enum": [1, 2.5]}),
        ({"enum": ["a", None]}, {"type": ["null", "string"], "enum": ["a", None]}),
        ({"const": True}, {"type": "boolean", "enum": [True]}),
        ({"anyOf": [{**TEXT, "maxLength": 2000}]}, {"anyOf": [TEXT]}),
        ({**TEXT, "anyOf": [{"format": "date"}]}, TEXT),
        ({"$defs": {"a": {**TEXT, "maxLength": 2000}}}, {"$defs": {"a": TEXT}}),
        ({"properties": {"pattern": TEXT, "x": True}}, {"properties": {"pattern": TEXT, "x": {}}}),
        ({"default": {"maxLength": 2000}}, {"default": {"maxLength": 2000}}),
        ({"patternProperties": {"^a": TEXT}, "additionalProperties": False}, {}),
        ({"type": "object"}, {"type": "object", "properties": {}, "additionalProperties": True}),
    ],
)
def test_a_server_is_sent_what_it_can_take(full, sent):
    assert portable(full) == sent


def test_every_provider_takes_our_tools_and_their_definitions_stay_whole(api):
    agent = Agent(api.planner, TOOLS)
    before = copy.deepcopy(agent.definitions)
    api.will("Hello")
    assert agent.run("Hi").result.text == "Hello"
    assert agent.definitions == before


def test_a_bound_that_was_not_sent_is_still_enforced(api):
    schema = {"type": "object", "properties": {"note": {**TEXT, "maxLength": 2000}}}
    api.will([use("save", {"note": "x" * 2001})], "Sorry")
    context = Agent(api.planner, [Tool("save", "Saves.", schema, lambda note: None)]).run("Save")
    assert "maxLength: 2000" in outcomes(context)[0]["error"]["message"]
