from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from orders.models import Payment, Payout


@dataclass(frozen=True)
class GatewayRefund:
    id: str
    # pending, succeeded or failed
    status: str
    # In our minor units.
    amount: int
    # Our payout's key, if the refund carries one.
    key: str = ""
    detail: str = ""
    # When it was made, in Unix time, if the gateway says.
    created: int | None = None


@dataclass(frozen=True)
class GatewayDispute:
    id: str
    status: str
    blocks_refunds: bool
    # It is no chargeback, and the gateway still takes refunds.
    refundable: bool = False


@dataclass(frozen=True)
class GatewayPayment:
    """What a gateway has on record for one payment. Amounts are in our minor units."""

    refunds: Sequence[GatewayRefund] = ()
    # None if the gateway has not finished collecting it.
    captured: int | None = None
    # The uncaptured part, if the gateway lists it as a refund. It is not among `refunds`.
    release: GatewayRefund | None = None
    # The gateway charged another currency than the order's.
    other_currency: bool = False


class Failure(StrEnum):
    # Money may have moved.
    NO_ANSWER = "no_answer"
    # This request moved none, and may work later.
    BUSY = "busy"
    # This request moved none, and never will.
    REFUSED = "refused"
    # The gateway repeated its refusal of the first request under this key.
    REPLAYED = "replayed"
    # No request under this key has moved money, and none will.
    FINAL = "final"
    # The same, but a person may be able to pay it in the shop.
    BY_HAND = "by_hand"


class GatewayError(Exception):
    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure = failure


class Gateway(Protocol):
    def send(self, payout: Payout) -> GatewayRefund:
        """Sending the same payout twice must pay once."""

    def look_up(self, payment: Payment, currency: str) -> GatewayPayment: ...
