import pytest

from orders import approvals
from tests.console.conftest import browser, complaints, visit  # noqa: F401
from tests.support.actions import AUTOMATIC, add_catalogue
from tests.support.factories import CustomerFactory, lines
from tests.support.shop import Chat, add_order, approve, refund, set_policy, user

LIMITS_FOR_TWO = '[limits.USD]\nautomatic = "100"\ntwo_approvers_above = "500"'


@pytest.fixture
def chat(db):
    """A customer's conversation that ended in a paid refund."""
    set_policy()
    made = Chat(add_order().customer)
    made.say("I want to return the headphones I bought last week")
    assert made.say("yes")["refunds"][0]["status"] == "succeeded"
    return made


@pytest.fixture
def shop(db):
    """A catalogue, and a policy that allows every kind of action."""
    add_catalogue()
    set_policy(AUTOMATIC)


@pytest.fixture
def decided(db):
    """Refunds by name: automatic, approved by one or by two, rejected, and in another currency."""
    set_policy(limits=LIMITS_FOR_TWO)
    made = {}
    for name, price in (("auto", "10"), ("one", "200"), ("two", "600"), ("rejected", "300")):
        customer = CustomerFactory(id=name, name=f"=Buyer {name}", email=f"{name}@example.org")
        add_order(id=name, lines=lines(price), customer=customer)
        made[name] = refund(name)
    approve(made["one"], "ann")
    approve(approve(made["two"], "ann"), "bob")
    approvals.reject(made["rejected"].pk, by=user("bob"))
    set_policy()
    add_order(id="yen", currency="JPY", lines=lines("200"))
    return made | {"yen": refund("yen")}
