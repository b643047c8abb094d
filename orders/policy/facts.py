"""Everything that a decision reads.

Facts are logged and never erased, so that a request can be decided again under another policy.
They must hold no personal data, and a new field needs a default that suits old entries.
"""

from dataclasses import dataclass
from typing import Any, Self

# The values of `Facts.photo`, besides the empty one: there is none, and nobody can be asked.
PHOTO_SENT, PHOTO_NOT_YET = "sent", "not_yet"


@dataclass(frozen=True)
class Item:
    category: str
    final_sale: bool
    value: int
    # The id of its product, if the catalogue has it.
    product: str = ""


@dataclass(frozen=True, kw_only=True)
class Facts:
    currency: str
    reason: str
    everything: bool = False
    items: tuple[Item, ...] = ()
    shipping: int = 0
    goodwill: int = 0
    # Shipping that was not asked for, and that a rule could add.
    spare_shipping: int = 0
    # With goodwill: the order's unrefunded items, whose rules the amount could bypass.
    other_items: tuple[Item, ...] = ()
    # The gateway sends only multiples of this.
    step: int = 1
    # It is owed because of an action that has been carried out, so it is held instead of denied.
    after_action: bool = False
    # It is an exchange's difference. The exchange itself has already met the terms of a return.
    difference: bool = False

    status: str
    days_since_delivery: int | None = None
    days_since_shipment: int | None = None
    # A parcel has left, whatever `status` says.
    shipped: bool = False
    tier: str = ""
    risk: str = "low"
    disputed: bool = False
    unsettled: bool = False
    # The order's parts do not add up, so the amount is an estimate.
    discrepancy: bool = False
    maybe_removed: bool = False
    paused: bool = False
    # Its shop's live connection is supervised, or it is one of the platform's test orders.
    supervised: bool = False
    test_order: bool = False
    rejected_before: bool = False
    hours_since_look_alike: int | None = None
    # Whether the customer has sent a picture that counts for this order, or still could.
    photo: str = ""

    # Totals before this request, including refunds that are still held.
    refunded_outside: int = 0
    # The part of `refunded_outside` that is known to have been for other items.
    refunded_for_items: int = 0
    order_refunded: int = 0
    order_goodwill: int = 0
    customer_refunded: int = 0
    automatic_today: int = 0

    @property
    def value(self) -> int:
        return sum(item.value for item in self.items) + self.shipping + self.goodwill

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        lists = {key: tuple(Item(**item) for item in data[key]) for key in ("items", "other_items")}
        return cls(**{**data, **lists})
