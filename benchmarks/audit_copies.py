"""Filling a log with copies of one conversation, in plain SQL, which is several times faster.

The copies are genuine: the sealer and the verification that are measured would refuse any other.
"""

import json
import re
import secrets
from collections import defaultdict
from uuid import uuid4

from django.conf import settings
from django.core.management.color import no_style
from django.db import connection

from audit import format
from audit.models import Entry
from orders.models import Payout, Refund, RefundLine
from orders.models.ledger import new_refund_id

# The first order, its first line and its payment all have the key 1.
SHOPS_KEY = re.compile(r'("(?:order|line|payment)":)1\b')


class Copier:
    def __init__(self, stream):
        self.refund, self.call_key = Refund.objects.values_list("pk", "call_key").get()
        self.entries = list(
            Entry.objects.filter(stream=stream).select_related("body").order_by("seq")
        )
        self.last_id = Entry.objects.latest("pk").pk
        shops = "order", "line", "payment", "refund", "refundline", "payout"
        tables = "conversations_conversation", *(f"orders_{name}" for name in shops)
        self.first = {table: _first_row(table) for table in tables}

    def copy(self, times):
        rows = defaultdict(list)
        for _ in range(times):
            for table, row in self._conversation(uuid4(), new_refund_id()):
                rows[table].append(row)
        with connection.cursor() as cursor:
            for table, batch in rows.items():
                names, marks = ", ".join(batch[0]), ", ".join(["%s"] * len(batch[0]))
                values = [list(row.values()) for row in batch]
                cursor.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", values)
            for sql in connection.ops.sequence_reset_sql(no_style(), [Entry, RefundLine, Payout]):
                cursor.execute(sql)

    def _conversation(self, stream, refund):
        key, head, n = settings.AUDIT_MAC_KEYS[-1], None, self.last_id
        for entry in self.entries:
            self.last_id += 1
            salt = secrets.token_bytes(format.SALT_BYTES)
            content = entry.body.content.replace(self.refund, refund).replace(self.call_key, refund)
            content = SHOPS_KEY.sub(rf"\g<1>{n}", content)
            fields = {
                "conversation": str(stream),
                "prev": head,
                "body": format.commitment(salt, content),
            }
            header = json.dumps(json.loads(entry.header) | fields, separators=(",", ":"))
            leaf = format.leaf_hash(header)
            head, at = leaf.hex(), connection.ops.adapt_datetimefield_value(entry.at)
            same = {name: getattr(entry, name) for name in ("seq", "kind", "actor", "key_id")}
            own = {"id": self.last_id, "stream_id": stream.hex, "mac": format.mac(key, leaf)}
            yield "audit_entry", {**same, **own, "at": at, "header": header}
            yield "audit_body", {"entry_id": self.last_id, "salt": salt, "content": content}
            yield "audit_pending", {"entry_id": self.last_id}
        end = {"length": len(self.entries), "head": head}
        yield "audit_stream", {"id": stream.hex, "name": "", "created_at": at, **end}
        part = {"id": self.last_id, "refund_id": refund}
        changes = {
            "conversations_conversation": {"stream_id": stream.hex},
            "orders_order": {"id": n, "shop_id": refund, "number_key": refund},
            "orders_line": {"id": n, "order_id": n},
            "orders_payment": {"id": n, "order_id": n, "shop_id": refund},
            "orders_refund": {
                "id": refund,
                "call_key": refund,
                "stream_id": stream.hex,
                "order_id": n,
            },
            "orders_refundline": {**part, "line_id": n},
            "orders_payout": {
                **part,
                "payment_id": n,
                **{
                    name: self.first["orders_payout"][name].replace(self.refund, refund)
                    for name in ("key", "gateway_id")
                },
            },
        }
        for table, row in self.first.items():
            yield table, row | changes[table]


def _first_row(table):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table} ORDER BY 1")
        return dict(
            zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True)
        )
