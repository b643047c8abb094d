"""Documents in the order format, so that every test's orders come in as a shop's do."""

from datetime import timedelta
from decimal import Decimal

import factory
from django.utils import timezone


def days_ago(days):
    return (timezone.now() - timedelta(days=days)).isoformat()


class CustomerFactory(factory.DictFactory):
    id = "U-117"
    name = "Maya Chen"
    email = factory.LazyAttribute(lambda customer: f"{customer.id.lower()}@example.com")
    created_at = factory.LazyFunction(lambda: days_ago(400))


class LineFactory(factory.DictFactory):
    id = "1"
    name = "Wireless headphones"
    quantity = 1
    unit_price = "79.00"


def _paid_in_full(order):
    total = Decimal(order.shipping) + Decimal(order.tax) - Decimal(order.discount)
    for line in order.lines:
        total += line["quantity"] * Decimal(line["unit_price"])
        total += Decimal(line.get("tax", 0)) - Decimal(line.get("discount", 0))
    payment = {"id": f"pi_{order.id}", "gateway": order.gateway, "method": "card"}
    return [{**payment, "amount": str(total), **order.payment}]


class OrderFactory(factory.DictFactory):
    class Params:
        gateway = "sandbox"
        payment = {}

    id = "A-8821"
    currency = "USD"
    status = "delivered"
    customer = factory.SubFactory(CustomerFactory)
    placed_at = factory.LazyFunction(lambda: days_ago(7))
    delivered_at = factory.LazyFunction(lambda: days_ago(4))
    lines = factory.LazyFunction(lambda: [LineFactory()])
    discount = tax = shipping = "0"
    payments = factory.LazyAttribute(_paid_in_full)


def lines(*prices, **fields):
    return [
        LineFactory(id=str(n), name=f"Item {n}", unit_price=price, **fields)
        for n, price in enumerate(prices, 1)
    ]
