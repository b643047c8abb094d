"""Post the payouts that were paid before postings were kept. The log has their dates."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import migrations

from orders.refunds.postings import share_of

BATCH = 500
PAID = "succeeded"


def post_earlier_payouts(apps: Any, schema_editor: object) -> None:
    Refund, Posting = apps.get_model("orders", "Refund"), apps.get_model("orders", "Posting")
    refunds = Refund.objects.order_by("pk").prefetch_related("lines", "payouts")
    last = ""
    while batch := list(refunds.filter(pk__gt=last)[:BATCH]):
        changes = logged_changes(apps, {refund.stream_id for refund in batch})
        Posting.objects.bulk_create(
            Posting(payout=payout, at=at, **amounts)
            for refund in batch
            for payout in refund.payouts.all()
            for at, amounts in postings_of(refund, payout, changes[payout.key])
        )
        last = batch[-1].pk


def logged_changes(apps: Any, streams: set[UUID]) -> dict[str, list[datetime]]:
    """By a payout's key, the times at which it was paid and came back, in turn."""
    changes: dict[str, list[datetime]] = defaultdict(list)
    entries = apps.get_model("audit", "Entry").objects.filter(
        stream__in=streams, kind="refund.changed"
    )
    for at, content in entries.order_by("stream", "seq").values_list("at", "body__content"):
        # A damaged entry is for verification to report, and must not stop an upgrade.
        with suppress(KeyError, TypeError, ValueError):
            for payout in json.loads(content)["payouts"]:
                times = changes[payout["key"]]
                if (payout["status"] == PAID) != len(times) % 2:
                    times.append(at)
    return changes


def postings_of(
    refund: Any, payout: Any, times: list[datetime]
) -> Iterator[tuple[datetime, dict[str, int]]]:
    # If the log has lost the last change, the ledger's own state still counts.
    if (payout.status == PAID) != len(times) % 2:
        times = [*times, max(times, default=payout.last_sent_at or refund.created_at)]
    for n, at in enumerate(times):
        share = share_of(payout, refund, refund.lines.all(), refund.payouts.all())
        yield at, {name: -amount if n % 2 else amount for name, amount in share.items()}


class Migration(migrations.Migration):
    dependencies = [("orders", "0015_postings"), ("audit", "0006_failure")]

    operations = [migrations.RunPython(post_earlier_payouts, migrations.RunPython.noop)]
