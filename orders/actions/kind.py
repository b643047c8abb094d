"""What a kind of action has to say about itself. The gate does all the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from orders.errors import Denied
from orders.models import Action, ActionLine, Customer, Order
from orders.policy.terms import Terms
from orders.refunds.quotes import RefundRequest


@dataclass(frozen=True)
class ActionRequest:
    kind: str
    customer: Customer
    # None if the kind changes only the customer.
    order: Order | None
    # The tool's other arguments, once they have passed its schema.
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # As in `Facts.photo`.
    photo: str = ""


@dataclass(frozen=True)
class Change:
    label: str
    before: str
    after: str


@dataclass(frozen=True)
class Preview:
    # What the customer is asked. It names everything that their yes agrees to.
    question: str
    changes: Sequence[Change] = ()
    # Kept on the action for `apply`.
    details: Mapping[str, Any] = field(default_factory=dict)
    # The kind's own reasons to deny or hold it, and whether goods have to come back first.
    terms: Terms = field(default_factory=Terms)
    # Unsaved. The action reserves these units.
    lines: Sequence[ActionLine] = ()
    # What is expected to go back to the customer.
    refund: int = 0

    @property
    def difference(self) -> int | None:
        return sum(line.difference for line in self.lines) if self.lines else None


@dataclass(frozen=True, kw_only=True)
class Kind:
    # For lists and buttons: "Cancellation".
    label: str
    # The start of a sentence about it, and the sentence for when it has succeeded. {order} is the
    # order's number.
    subject: str
    done: str
    # What would change. It raises Denied if that cannot be, and writes nothing.
    preview: Callable[[ActionRequest], Preview]
    # Raises Denied if an action that has waited can no longer go ahead.
    check: Callable[[Action], None] = lambda action: None
    # Changes our records, under the locks. It returns the refund that should follow, if any, and
    # raises Denied if the change cannot have been made.
    apply: Callable[[Action], RefundRequest | None]
    # How much may go back to the customer if it succeeds. Approvers' limits apply to this.
    gives_back: Callable[[Action], int] = lambda action: max(-(action.difference or 0), 0)
    # While it is open, nothing else may be asked for on the order.
    whole_order: bool = False
    # Several may be open at once, since each reserves its own units.
    several: bool = False


def kind_named(name: str) -> Kind:
    kind: Kind = import_module(f"orders.actions.kinds.{name}").KIND
    return kind


def order_of(subject: ActionRequest | Action) -> Order:
    """For the kinds that are always about an order."""
    assert subject.order
    return subject.order


def require_not_cancelled(order: Order) -> None:
    if order.status == "cancelled":
        raise Denied("cancelled", f"Order {order.shop_id} has already been cancelled.")
