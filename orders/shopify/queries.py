"""What we read of an order, a customer and a product, and reading each nested list to its end.

Lists that Shopify cannot page are asked for without `first`, which would cut them silently.
"""

from collections.abc import Callable
from dataclasses import dataclass

from orders.platforms import Unavailable
from orders.shopify.client import Json, Reply

Ask = Callable[[str, Json], Reply]

# Always the side that the customer paid in.
MONEY = "{ presentmentMoney { amount } }"
PAGE_INFO = "pageInfo { hasNextPage endCursor }"
ADDRESS = """
    id firstName lastName company phone address1 address2 city province provinceCode zip
    countryCodeV2
"""


@dataclass(frozen=True)
class Nested:
    """A paged list inside a record. `first` is small, because Shopify charges for it."""

    owner: str
    field: str
    first: int
    selection: str

    def __str__(self) -> str:
        return f"{self.field}(first: {self.first}) {{ nodes {{ {self.selection} }} {PAGE_INFO} }}"

    def complete(self, record: Json, ask: Ask) -> list[Json]:
        """Fetch the remaining pages, and put a plain list in the record."""
        query = f"""query More($id: ID!, $after: String) {{ node(id: $id) {{ ... on {self.owner} {{
            {self.field}(first: 50, after: $after) {{ nodes {{ {self.selection} }} {PAGE_INFO} }}
        }} }} }}"""
        page = record[self.field]
        nodes: list[Json] = list(page["nodes"])
        while page["pageInfo"]["hasNextPage"]:
            variables = {"id": record["id"], "after": page["pageInfo"]["endCursor"]}
            if not (node := ask(query, variables).data["node"]):
                raise Unavailable("A record went from Shopify while it was being read.")
            page = node[self.field]
            nodes += page["nodes"]
        record[self.field] = nodes
        return nodes


CUSTOMER = f"""
    id legacyResourceId firstName lastName createdAt updatedAt
    defaultEmailAddress {{ emailAddress }} defaultAddress {{ {ADDRESS} }}
"""
TAXES = f"taxLines {{ priceSet {MONEY} }}"
LINES = Nested(
    "Order",
    "lineItems",
    7,
    f"""
    id sku title variantTitle quantity currentQuantity refundableQuantity unfulfilledQuantity
    isGiftCard requiresShipping originalUnitPriceSet {MONEY} {TAXES}
    discountAllocations {{ allocatedAmountSet {MONEY} }} duties {{ id price {MONEY} {TAXES} }}
    variant {{ legacyResourceId selectedOptions {{ name value }} }}
    """,
)
SHIPPING = Nested("Order", "shippingLines", 2, f"discountedPriceSet {MONEY} {TAXES}")
REFUND_TRANSACTIONS = Nested(
    "Refund",
    "transactions",
    2,
    f"id kind status errorCode amountSet {MONEY} parentTransaction {{ id }}",
)
REFUND_LINES = Nested(
    "Refund",
    "refundLineItems",
    4,
    f"quantity lineItem {{ id }} subtotalSet {MONEY} totalTaxSet {MONEY}",
)
REFUND_SHIPPING = Nested(
    "Refund", "refundShippingLines", 2, f"subtotalAmountSet {MONEY} taxAmountSet {MONEY}"
)
# Order.statusPageUrl and Customer.displayName are left out: they cannot be null, so a shop that
# withholds them would lose the whole page.
ORDER = f"""
    id legacyResourceId name email processedAt createdAt updatedAt cancelledAt test tags edited
    presentmentCurrencyCode taxesIncluded dutiesIncluded displayFinancialStatus
    currentTotalPriceSet {MONEY} totalOutstandingSet {MONEY} totalTipReceivedSet {MONEY}
    customer {{ {CUSTOMER} }} shippingAddress {{ {ADDRESS} }}
    risk {{ recommendation assessments {{ riskLevel }} }}
    disputes {{ id initiatedAs status }}
    {LINES} {SHIPPING}
    transactionsCount {{ count }} fulfillmentsCount {{ count }}
    transactions {{
        id kind status createdAt gateway formattedGateway manualPaymentGateway amountSet {MONEY}
        parentTransaction {{ id }}
        paymentDetails {{ ... on CardPaymentDetails {{ company number }} }}
    }}
    refunds {{
        id legacyResourceId processedAt note totalRefundedSet {MONEY}
        duties {{ amountSet {MONEY} originalDuty {{ id }} }}
        {REFUND_TRANSACTIONS} {REFUND_LINES} {REFUND_SHIPPING}
    }}
    fulfillments {{
        id legacyResourceId status displayStatus requiresShipping createdAt inTransitAt
        estimatedDeliveryAt deliveredAt trackingInfo {{ company number url }}
    }}
"""
VARIANTS = Nested(
    "Product",
    "variants",
    20,
    "legacyResourceId sku price availableForSale selectedOptions { name value }",
)
PRODUCT = f"""
    id legacyResourceId handle title description productType category {{ fullName }} tags status
    isGiftCard updatedAt {VARIANTS}
"""
# No field of a line marks it as a tip. The sales of the order's first agreement do.
TIPS = f"""query Tips($id: ID!, $after: String) {{ order(id: $id) {{
    agreements(first: 1) {{ nodes {{ sales(first: 100, after: $after) {{
        nodes {{ ... on TipSale {{ lineItem {{ id }} }} }} {PAGE_INFO}
    }} }} }}
}} }}"""


def complete_order(order: Json, ask: Ask) -> None:
    """Turn each paged list of the order into a whole, plain one, and add `tips`."""
    for nested in (LINES, SHIPPING):
        nested.complete(order, ask)
    for refund in order["refunds"]:
        for nested in (REFUND_TRANSACTIONS, REFUND_LINES, REFUND_SHIPPING):
            nested.complete(refund, ask)
    tipped = float(order["totalTipReceivedSet"]["presentmentMoney"]["amount"])
    order["tips"] = _tip_lines(order["id"], ask) if tipped else []


def _tip_lines(order_id: str, ask: Ask) -> list[str]:
    found: list[str] = []
    after = None
    while order := ask(TIPS, {"id": order_id, "after": after}).data["order"]:
        if not (agreements := order["agreements"]["nodes"]):
            break
        sales = agreements[0]["sales"]
        found += [sale["lineItem"]["id"] for sale in sales["nodes"] if sale]
        if not sales["pageInfo"]["hasNextPage"]:
            break
        after = sales["pageInfo"]["endCursor"]
    return found


def quoted(text: str) -> str:
    """For a search. Shopify drops the hour from a time that is not in quotes."""
    return "'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'"))
