from orders.models.actions import Action, ActionEvent, ActionLine
from orders.models.catalogue import Product, Variant
from orders.models.erasure import ErasedName
from orders.models.ledger import (
    DailyTotal,
    Denial,
    Payout,
    Posting,
    Refund,
    RefundEvent,
    RefundLine,
    Verdict,
)
from orders.models.platforms import PolicyText, SentRefund, ShopNote, ShopTask, Store
from orders.models.policy import Pause, PolicyVersion
from orders.models.shop import (
    Customer,
    Dispute,
    Line,
    Order,
    OutsideRefund,
    Payment,
    SharedEmail,
    Shipment,
)

__all__ = [
    "Action",
    "ActionEvent",
    "ActionLine",
    "Customer",
    "DailyTotal",
    "Denial",
    "Dispute",
    "ErasedName",
    "Line",
    "Order",
    "OutsideRefund",
    "Pause",
    "Payment",
    "Payout",
    "PolicyText",
    "PolicyVersion",
    "Posting",
    "Product",
    "Refund",
    "RefundEvent",
    "RefundLine",
    "SentRefund",
    "SharedEmail",
    "Shipment",
    "ShopNote",
    "ShopTask",
    "Store",
    "Variant",
    "Verdict",
]
