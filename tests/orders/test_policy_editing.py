import re

import pytest

from orders import policies
from orders.policy.editing import put, rewrite
from orders.policy.format import parse_policy, read_document
from orders.policy.tables import PolicyError
from tests.support.random_policies import random_policy


def test_any_policy_can_be_rewritten_as_any_other():
    for seed in range(60):
        wanted = read_document(random_policy(seed + 1))

        assert read_document(rewrite(random_policy(seed), wanted)) == wanted, seed


def test_one_changed_value_leaves_every_other_line_alone():
    document = read_document(policies.example())
    put(document, "limits.USD.goodwill", "25.00")

    assert rewrite(policies.example(), document) == policies.example().replace('"20.00"', '"25.00"')


def test_comments_survive_new_tables_and_moved_renamed_and_added_rules():
    source = policies.example()
    for change in (
        lambda document: put(document, "limits.EUR.automatic", "5"),
        lambda document: put(document, "shop.hours.monday", "09:00-17:00"),
        lambda document: put(document, "rules.0.name", "Our fault"),
        lambda document: document["rules"].reverse(),
        lambda document: document["rules"].append(
            {"name": "New", "when": {"tier": ["a"]}, "hold": True}
        ),
    ):
        document = read_document(source)
        change(document)
        source = rewrite(source, document)

    assert sorted(re.findall("#.*", source)) == sorted(re.findall("#.*", policies.example()))


def test_a_document_that_is_no_policy_is_refused():
    with pytest.raises(PolicyError, match="automatic is missing"):
        rewrite("", {"limits": {"USD": {"goodwill": "5"}}})


def test_the_starter_holds_no_rule_and_makes_no_action_automatic():
    policy = parse_policy(policies.starter())

    assert policy.rules == ()
    assert policy.actions == {}
    assert policy.returns.instructions == ""


def test_the_starters_commented_samples_are_valid():
    policy = parse_policy(re.sub(r"(?m)^# (?=\[|\w+ = )", "", policies.starter()))

    assert [rule.name for rule in policy.rules] == ["Faulty goods"]


def test_a_name_and_hours_alone_are_no_terms():
    assert not parse_policy('[shop]\nname = "Ours"').has_terms
    assert parse_policy("window_days = 3").has_terms
