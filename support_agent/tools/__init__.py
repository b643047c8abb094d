"""Each tool's schema, and a thin call into `orders`."""

from support_agent.tools.actions import ACTION_TOOLS, withdraw
from support_agent.tools.added import AddedTool
from support_agent.tools.hand_offs import hand_off
from support_agent.tools.help import search_help
from support_agent.tools.lookups import find_orders, fraud_check, get_customer, get_order
from support_agent.tools.products import find_products
from support_agent.tools.refunds import quote_refund, refund

__all__ = ["TOOLS", "VISITORS_TOOLS", "AddedTool"]

TOOLS = (
    *(get_order, get_customer, fraud_check, refund, quote_refund, find_orders, hand_off),
    *(*ACTION_TOOLS, withdraw, find_products, search_help),
)
VISITORS_TOOLS = (hand_off, find_products, search_help)
