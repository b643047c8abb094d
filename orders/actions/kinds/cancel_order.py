"""Cancelling an order before any of it has shipped. What is left of its payments then goes back."""

from copy import copy

from orders import money
from orders.actions.kind import (
    ActionRequest,
    Change,
    Kind,
    Preview,
    order_of,
    require_not_cancelled,
)
from orders.errors import Denied
from orders.models import Action, Order
from orders.policy.terms import Reason, Terms
from orders.refunds import assessment
from orders.refunds.balances import balance_of
from orders.refunds.offers import paid_with
from orders.refunds.quotes import RefundRequest
from orders.shipments import progress_of

REFUND = RefundRequest("cancelled", everything=True, after_action=True)


def preview(request: ActionRequest) -> Preview:
    order = order_of(request)
    require_not_cancelled(order)
    _require_not_shipped(order)
    if swap := order.actions.filter(status__in=Action.OPEN, lines__isnull=False).first():
        raise Denied("waiting", f"The exchange {swap.pk} has to be finished or withdrawn first.")
    status = Change("Status", order.status.capitalize(), "Cancelled")
    if not balance_of(order).left:
        return Preview(f"Cancel order {order.shop_id}, with nothing to refund?", [status])
    cancelled = copy(order)
    cancelled.status = "cancelled"
    expected = assessment.preview(cancelled, REFUND)
    decision = expected.decision
    amount = money.with_symbol(decision.amount, order.currency)
    terms = Terms()
    if decision.outcome == "deny" or any(r.code == "not_refundable" for r in decision.reasons):
        # Or the customer could be left with neither the goods nor their money.
        terms.holds += decision.reasons
    elif decision.outcome == "hold":
        terms.notes.append(Reason("refund_held", "The refund that follows needs approval."))
    return Preview(
        f"Cancel order {order.shop_id}, and refund {amount} to {paid_with(expected)}?",
        [status, Change("Refund", "None", amount)],
        terms=terms,
        refund=decision.amount,
    )


def check(action: Action) -> None:
    _require_not_shipped(order_of(action))


def apply(action: Action) -> RefundRequest | None:
    order = order_of(action)
    _require_not_shipped(order)
    owed = balance_of(order).left
    was_unpaid, order.status = order.status == "unpaid", "cancelled"
    order.save(update_fields=["status"])
    if was_unpaid:
        # The order's status was all that showed its payments were never collected.
        order.payments.filter(reserved=0).update(captured=0)
    return REFUND if owed else None


def _require_not_shipped(order: Order) -> None:
    if progress_of(order).shipped:
        raise Denied(
            "shipped",
            f"Order {order.shop_id} has already shipped, so it cannot be cancelled. "
            "Its items can be returned for a refund instead.",
        )


KIND = Kind(
    label="Cancellation",
    subject="The cancellation of order {order}",
    done="Order {order} has been cancelled",
    preview=preview,
    check=check,
    apply=apply,
    gives_back=lambda action: balance_of(order_of(action)).left,
    whole_order=True,
)
