import pytest
from django.test import Client

from support_agent.webhooks.endpoints import add_endpoint
from tests.support.shop import (
    add_order,
    set_policy,
    work,
)
from tests.support.stripe_api import SECRET
from tests.support.stripe_shop import GOODS, PAYMENT


@pytest.fixture
def order(db, stripe):
    set_policy()
    stripe.charges[PAYMENT] = 7900
    return add_order(gateway="stripe", lines=GOODS)


@pytest.fixture
def post(db, stripe):
    add_endpoint("stripe", "stripe", SECRET)

    def send(body, **signing):
        headers = {"Stripe-Signature": stripe.signature(body, **signing)}
        return Client().post("/webhooks/stripe", body, "application/json", headers=headers)

    return send


@pytest.fixture
def notify(stripe, post):
    def send(kind, subject, **event):
        assert post(stripe.event(kind, subject, **event)).status_code == 202
        work()

    return send
