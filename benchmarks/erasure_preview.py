"""The erasure preview's CPU time at two sizes of shop, with and without its index, on SQLite."""

import json
import os
import sys
import tempfile
import time
import uuid
from datetime import timedelta
from statistics import median

import django

SMALL = int(sys.argv[1]) if sys.argv[1:] else 300
ENTRIES, ROUNDS = 20, 7


def add_buyers(numbers):
    """Each has an address, an order, a webhook event and a conversation about that order."""
    from audit import log
    from orders.models import Customer, Order
    from support_agent.conversations import intake
    from support_agent.webhooks.models import Delivery, Endpoint

    endpoint = Endpoint.objects.get()
    for n in numbers:
        name, email = f"Ann Lee{n}", f"ann{n}@example.org"
        address = {"line1": f"{n} Elm Street", "city": "Portland", "country": "US"}
        customer = Customer.objects.create(
            shop_id=f"U-{n}", name=name, email=email, email_key=email, address=address
        )
        Order.objects.create(
            shop_id=f"B-{n}", number_key=f"b-{n}", customer=customer, shipping_address=address
        )
        said = {"customer_id": f"U-{n}", "message": f"I am {name}, of {address['line1']}."}
        key = intake.open_conversation("api", "A return", by=None, customer=customer).pk
        words = "The headphones that I bought last week arrived broken. " * 8
        records = [{"call": uuid.uuid4().hex, "text": words} for _ in range(ENTRIES - 2)]
        log.append(key, *(log.Record("note", content) for content in [said, *records]))
        Delivery.objects.create(
            endpoint=endpoint, event_id=n, body=json.dumps(said), conversation_id=key, due_at=None
        )


def milliseconds(search):
    from support_agent.privacy import erasure

    times = []
    for n in range(ROUNDS):
        began = time.process_time()
        found = search(f"U-{n * SMALL // ROUNDS}")
        found.counts(), list(erasure.obstacles(found))
        times.append(1000 * (time.process_time() - began))
    return median(times)


def main():
    from django.core.management import call_command
    from django.db import transaction
    from django.db.models import Sum
    from django.db.models.functions import Length

    from support_agent.privacy import personal_data, word_index
    from support_agent.privacy.models import WordFilter
    from support_agent.webhooks.endpoints import add_endpoint

    call_command("migrate", verbosity=0)
    add_endpoint("shop", "standard")
    # Nothing else writes here, so no block has to wait.
    word_index.SETTLED = timedelta(0)
    for numbers in (range(SMALL), range(SMALL, 10 * SMALL)):
        with transaction.atomic():
            add_buyers(numbers)
        began = time.process_time()
        while word_index.build():
            pass
        building = 1e6 * (time.process_time() - began) / len(numbers) / ENTRIES
        size = WordFilter.objects.aggregate(size=Sum(Length("bits")))["size"]
        preview, full = map(milliseconds, (personal_data.preview, personal_data.find))
        print(
            f"{numbers.stop:,} conversations: preview {preview:.0f} ms, full search {full:.0f} ms. "
            f"Index: {size / 1000:,.0f} KB, {building:.0f} µs an entry.",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in [n for n in os.environ if n.startswith(("SUPPORT_AGENT_", "DATABASE_URL"))]:
            del os.environ[name]
        os.environ.update(
            SUPPORT_AGENT_HOME=folder, DJANGO_SETTINGS_MODULE="support_agent.settings"
        )
        django.setup()
        main()
