"""What people and the shop's systems do to an action that is waiting.

Only `recheck` calls a gateway, so a view may call the others inside its own transaction. A refund
that follows is left due, for the view to pay at once or for a worker to find.
"""

from django.contrib.auth.models import User
from django.utils import timezone

from audit import log
from orders import approvals, locks, platforms, returns
from orders.actions import ledger, progress
from orders.actions.kind import kind_named, order_of
from orders.errors import Conflict, InvalidRequest, NotAllowed
from orders.models import Action, Payment
from orders.policies import active_policy, is_paused
from orders.refunds import settlement
from orders.refunds.balances import REFUNDED_ELSEWHERE
from orders.refunds.partial_returns import PART_ONLY

Status = Action.Status

OWN_REQUEST = (
    "You asked for this, so someone else has to approve it. If you work alone, an administrator "
    "can put allow_self = true under [approvals] in the policy."
)


def recheck(action_id: str) -> None:
    """Like `approvals.recheck`: the click that discovers a refund does not approve."""
    found = Action.objects.filter(pk=action_id).first()
    if not (found and found.order):
        return
    settlement.catch_up(found.order)
    with locks.locked_action(action_id) as action:
        outside = ledger.refunded_outside(action)
        waiting = action.status == Status.NEEDS_APPROVAL and action.lines.exists()
        if not (waiting and outside > action.outside_seen):
            return
        action.outside_seen = outside
        ledger.add_reason(action, "changed", REFUNDED_ELSEWHERE)
        ledger.record_change(action, action.status, "rechecked")
    raise Conflict(f"{REFUNDED_ELSEWHERE} Check that it is still owed, then confirm again.")


def approve(action_id: str, *, by: User, comment: str = "") -> Action:
    with locks.locked_action(action_id) as action:
        _require(action, Status.NEEDS_APPROVAL)
        if action.expires_at and action.expires_at <= timezone.now():
            raise Conflict("This hold has expired. Ask for it again.")
        if refusal := why_not_theirs(action, by):
            raise NotAllowed(refusal)
        _require_no_obstacle(action)
        action.decided_by, action.decided_at = by, timezone.now()
        action.outside_seen = ledger.refunded_outside(action)
        _move_on(action, "approved", by, comment)
    return action


def why_not_theirs(action: Action, user: User) -> str | None:
    """Limits apply here too, since the refund that follows may be paid with no further approval."""
    if not approvals.may_approve(action, user):
        return OWN_REQUEST
    if (amount := kind_named(action.kind).gives_back(action)) > 0:
        return approvals.above_limit(amount, order_of(action).currency, user)
    return None


def reject(action_id: str, *, by: User, comment: str = "") -> Action:
    with locks.locked_action(action_id) as action:
        _require(action, *Action.HELD)
        action.decided_by, action.decided_at = by, timezone.now()
        ledger.record_change(action, Status.REJECTED, "rejected", actor=_actor(by), comment=comment)
    return action


def receive_return(
    action_id: str, *, by: User | None = None, arrived: returns.Arrived | None = None
) -> Action:
    """The goods are back, or those in `arrived`. They may come before an approver has decided."""
    with locks.locked_action(action_id) as action:
        _require(action, *Action.HELD)
        if not action.return_first:
            raise Conflict("This is not waiting for goods.")
        action.return_first, action.returned_at = False, timezone.now()
        if arrived is not None:
            _keep_only(action, arrived)
        if action.status == Status.AWAITING_RETURN and _needs_another_look(action):
            action.automatic, action.decided_by, action.decided_at = False, None, None
            ledger.add_reason(
                action, "changed", "Something changed while the goods were on their way."
            )
        _move_on(action, "returned", by)
    return action


def record_payment(action_id: str, *, by: User, comment: str = "") -> Action:
    """The customer has paid the difference to the shop. Nothing here ever charges anyone."""
    with locks.locked_action(action_id) as action:
        _require(action, Status.AWAITING_PAYMENT)
        # A recorded payment can later be refunded, so it needs the same second person as a refund.
        if not approvals.may_approve(action, by):
            raise NotAllowed(OWN_REQUEST)
        _require_no_obstacle(action)
        action.payment = Payment.objects.create(
            order=order_of(action),
            shop_id=action.pk,
            gateway=Payment.Gateway.SANDBOX if action.sandbox else Payment.Gateway.MANUAL,
            method="payment for the exchange",
            amount=action.difference or 0,
            for_exchange=True,
        )
        _move_on(action, "paid", by, comment)
    return action


def complete(action_id: str, *, by: User | None = None, comment: str = "") -> Action:
    """The change has been made in the shop."""
    with locks.locked_action(action_id) as action:
        _require_to_do(action)
        progress.succeed(action, actor=_actor(by), comment=comment)
    return action


def fail(action_id: str, *, by: User | None = None, comment: str) -> Action:
    """The change cannot be made in the shop."""
    if not comment.strip():
        raise InvalidRequest("comment: say why it cannot be done.")
    with locks.locked_action(action_id) as action:
        _require_to_do(action)
        progress.fail(action, actor=_actor(by), comment=comment)
    return action


def expire_holds() -> None:
    overdue = Action.objects.filter(expires_at__lte=timezone.now())
    for action_id in overdue.values_list("pk", flat=True)[:100]:
        with locks.locked_action(action_id) as action:
            if action.expires_at and action.expires_at <= timezone.now():
                awaited = {Status.AWAITING_RETURN: "The goods", Status.AWAITING_PAYMENT: "Payment"}
                what = awaited.get(Status(action.status), "A decision")
                ledger.add_reason(action, "expired", f"{what} did not come in time.")
                cause = "expired_with_goods" if action.returned_at else "expired"
                ledger.record_change(action, Status.CANCELED, cause)


def _move_on(action: Action, cause: str, by: User | None, comment: str = "") -> None:
    status = progress.next_status(action, active_policy()[1])
    ledger.record_change(action, status, cause, actor=_actor(by), comment=comment)
    progress.carry_out(action)


def _keep_only(action: Action, arrived: returns.Arrived) -> None:
    """Release the units that did not arrive."""
    lines = list(action.lines.select_related("line"))
    counts = returns.count([(item.line.shop_id, item.quantity) for item in lines], arrived)
    if counts == [item.quantity for item in lines]:
        return
    for item, count in zip(lines, counts, strict=True):
        if not count:
            item.delete()
            continue
        item.amount, item.tax = (part * count // item.quantity for part in (item.amount, item.tax))
        item.difference = max(item.difference * count // item.quantity, -item.amount)
        item.quantity = count
        item.save()
    action.difference = sum(action.lines.values_list("difference", flat=True))
    ledger.add_reason(action, **PART_ONLY)


def _needs_another_look(action: Action) -> bool:
    watched = is_paused() or platforms.is_supervised(order_of(action))
    return (action.automatic and watched) or bool(progress.obstacle(action))


def _require_no_obstacle(action: Action) -> None:
    if problem := progress.obstacle(action):
        raise Conflict(f"{problem} It cannot go ahead as it stands.")


def _require_to_do(action: Action) -> None:
    _require(action, Status.PROCESSING)
    if action.platform:
        label = platforms.named(action.platform).LABEL
        raise Conflict(f"{action.pk} is being carried out in {label}, and needs nobody's help.")


def _require(action: Action, *statuses: str) -> None:
    if action.status not in statuses:
        raise Conflict(f"{action.pk} is not waiting for that: its status is {action.status}.")


def _actor(by: User | None) -> str:
    return log.actor_of(by.pk if by else None)
