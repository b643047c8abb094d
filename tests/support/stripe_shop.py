"""One order paid through Stripe, for the tests of paying and of resolving."""

from support_agent.conversations import summaries
from tests.support.factories import lines
from tests.support.shop import (
    fresh,
    work,
)

PAYMENT = "pi_A-8821"
GOODS = lines("20.00", "59.00")
TWENTY = {"units": {"1": 1}}


def part(made):
    return fresh(made).parts[0]


def keys(stripe):
    return {key for key, _ in stripe.posts}


def told(made):
    work()
    return summaries.conversation_json(made.stream_id)
