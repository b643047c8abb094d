"""The parts of the rules planner that need no shop."""

import json
import re

import pytest

from support_agent.llm.rules import addresses, classifier, phrases, reading, training
from tests.support.product import ROOT

# Shorter runs, such as "I would like to return the", are common to all who write to a shop.
SHARED_WORDS = 7


def test_the_weights_were_made_from_todays_examples():
    assert classifier.load()["examples"] == training.digest()


def test_the_rules_know_every_label():
    assert set(classifier.load()["labels"]) == {*reading.REQUESTS, *reading.ASKS_NOTHING}


def test_no_public_message_is_in_the_source(reference_data):
    def runs(text):
        words = re.findall(r"[a-z0-9]+", re.sub("['’]", "", text.lower()))
        return {tuple(words[n : n + SHARED_WORDS]) for n in range(len(words) - SHARED_WORDS + 1)}

    files = (reference_data / "messages").glob("*.jsonl")
    messages = [json.loads(row)["message"] for f in files for row in f.read_text().splitlines()]
    public = set().union(*map(runs, messages))
    sources = (f for kind in ("py", "txt", "toml") for f in ROOT.glob(f"support_agent/**/*.{kind}"))

    assert len(messages) > 900
    assert [x for f in sources for x in f.read_text().splitlines() if runs(x) & public] == []


@pytest.mark.parametrize(
    "words",
    [
        "Yes that's fine",
        "yes, that is correct, thanks",
        "Sounds good",
        "OK, go ahead and refund it",
    ],
)
def test_these_are_a_yes(words):
    assert phrases.is_yes_to(words, "refund", {})
    assert not phrases.may_be_goodbye(words)


@pytest.mark.parametrize(
    ("words", "tool"),
    [
        ("yes, cancel it", "refund"),
        ("ok refund it", "exchange"),
        ("ok, refund the order", "refund"),
        ("yes but not the shipping", "refund"),
        ("yes?", "refund"),
        ("fine", "refund"),
        ("yes " * 100, "refund"),
    ],
)
def test_these_are_not(words, tool):
    assert not phrases.is_yes_to(words, tool, {})


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Send it to 7 Oak Ave., Denver, CO 80202 please", "7 Oak Ave.|Denver|80202|CO|US"),
        ("It is 12 Elm St, Apt 4, Austin, Texas, 73301.", "12 Elm St|Apt 4|Austin|73301|Texas|US"),
        ("Flat 2, 9 Mill Road, Leeds, ls6 2qr, UK", "9 Mill Road|Flat 2|Leeds|LS6 2QR|GB"),
        ("new address: Hauptstraße 5, 10115 Berlin, Germany", "Hauptstraße 5|Berlin|10115|DE"),
        ("not to 1 Old Rd, Salem but to 2 New Rd, Eugene 97401", "2 New Rd|Eugene|97401|US"),
        ("Change the address of order 1001, thanks", ""),
        ("I moved 2 weeks ago, can you update the address on my order", ""),
        ("7 Oak Avenue", ""),
        ("10 High Street, London, SW1A 2AA", ""),
        (
            "To 7 Oak Ave, Denver, 80202.\n\nMaya\n5 Main St, Reno, 89501",
            "7 Oak Ave|Denver|80202|US",
        ),
        ("It is 7 Oak Ave, Denver, 80202. It is 5 Main St, Reno, 89501.", ""),
        (
            "To 7 Oak Ave, Denver, 80202. It's apartment 4B.",
            "7 Oak Ave|Denver|80202|US|apartment 4B",
        ),
        ("To 7 Oak Ave, Denver, CO 80202 and stop my emails", "7 Oak Ave|Denver|80202|CO|US"),
    ],
)
def test_addresses_are_read_as_people_write_them(text, fields):
    assert "|".join(addresses.new_address(text, {"country": "US"}).values()) == fields
