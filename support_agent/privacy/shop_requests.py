"""The requests to erase or hand over personal data that Shopify passes on by webhook."""

import json
from datetime import timedelta

from django.conf import settings
from django.urls import reverse

from orders.errors import Conflict
from orders.models import Customer
from orders.shopify import webhooks
from support_agent.privacy import erasure
from support_agent.webhooks import inbound, shopify_events
from support_agent.webhooks.models import Delivery
from support_agent.webhooks.outcomes import NotYet, Outcome

# Long enough for a turn or an upload to end. An open refund or a legal hold needs a person.
PATIENCE = timedelta(minutes=5)
ERASE_SHOP = (
    "Shopify asks that all of the store's data be erased, because the app was uninstalled. Nothing "
    "has been erased. If you no longer use this installation, delete its database and backups."
)


def _handle(delivery: Delivery) -> None:
    if delivery.type == webhooks.ERASE_SHOP:
        inbound.finish(delivery, lambda: inbound.hand_off(delivery, ERASE_SHOP))
    elif not (customers := webhooks.customers_named(json.loads(delivery.body)["data"])):
        nobody = Outcome(Delivery.Status.IGNORED, "There is no such customer.", erase_body=True)
        inbound.finish(delivery, lambda: nobody)
    elif delivery.type == webhooks.DATA_REQUEST:
        reason = _how_to_export(customers)
        inbound.finish(delivery, lambda: inbound.hand_off(delivery, reason, customers[0]))
    else:
        _erase(delivery, customers)


def _how_to_export(customers: list[Customer]) -> str:
    return (
        "A customer has asked Shopify for a copy of their data, which is due within 30 days. "
        "Send them what was said and done here. An admin can download it at "
        + " and ".join(map(_page_of, customers))
    )


def _page_of(customer: Customer) -> str:
    return f"{settings.PUBLIC_URL}{reverse('admin:orders_customer_change', args=[customer.pk])}"


def _erase(delivery: Delivery, customers: list[Customer]) -> None:
    # When it is run again, its earlier case would make it an event of theirs that is unfinished.
    delivery.renew(conversation=None)
    for customer in customers:
        try:
            erasure.erase_customer(customer.shop_id)
        except Conflict:
            # The obstacle is not quoted, since the reason for a legal hold stays out of the log.
            reason = (
                "Shopify asks that a customer be erased within 30 days, and it cannot be done yet. "
                f"An admin can see why, and erase them, at {_page_of(customer)}"
            )
            raise NotYet(reason, PATIENCE, customer=customer) from None
    inbound.finish(delivery, lambda: Outcome(detail="The customer was erased.", erase_body=True))


QUEUE = inbound.queue_of(
    shopify_events.DELIVERIES.filter(type__in=webhooks.PRIVACY_TOPICS), _handle
)
