"""The tools, pages and searches whose times `growth` compares."""

REVIEW = "/admin/audit"
OUTCOMES = (
    *("answered", "handed_off", "succeeded", "failed", "denied", "model_mistake"),
    *("tool_failure", "erased", "flagged", "unreviewed"),
)


def tools(unrefunded):
    """By name: the path, and its arguments in each round. `unrefunded` numbers the first such."""

    def what(n):
        return {
            "order_id": f"B-{unrefunded + n}",
            "reason": "damaged",
            "lines": [{"line_id": "1", "quantity": 1}],
        }

    calls = {
        "get_order": lambda n: {"order_id": f"B-{n}"},
        "get_customer": lambda n: {"customer_id": f"U-{n}"},
        "fraud_check": lambda n: {"order_id": f"B-{n}"},
        "find_orders": lambda n: {"query": "headphones", "customer_id": f"U-{n}"},
        "find_orders, shop-wide": lambda n: {"query": "headphones"},
        "quote_refund": what,
        "refund": what,
    }
    return {name: (f"/api/v1/tools/{name.split(',')[0]}", call) for name, call in calls.items()}


def pages(number, **keys):
    """By address, less its keys. `number` is of an order, and part of few others' numbers."""
    one, name = f"B-{number}", f"Buyer+{number}"
    period = "from=2000-01-01&to=2100-01-01"
    addresses = [
        *("/", "/approvals", "/overview", "/overview?days=90", "/policy", "/import", "/metrics"),
        *("/refunds", "/refunds/attention", "/refunds/denied", "/orders", "/customers"),
        *("/conversations/{conversation}", "/refunds/{refund}", "/customers/{customer}"),
        *("/orders/{order}", "/orders/{order}/refund"),
        *(f"/?queue={queue}" for queue in ("mine", "person", "approval")),
        # Where the overview's figures lead.
        *(f"/?{period}&{only}" for only in ("unaided=yes", "model=yes")),
        *(
            f"/refunds?{period}&{only}"
            for only in ("status=succeeded", "reason=damaged", "paid=sandbox", "waited=any")
        ),
        # Words that one row has, that some have, that all have, and that none has.
        *(
            f"{page}?q={words}"
            for page in ("/", "/orders", "/customers", "/refunds")
            for words in (one, name, "Buyer+17", "Buyer", "zebra")
        ),
        *("/?q=headphones", "/orders?q=headphones"),
        *("/api/v1/conversations", "/api/v1/refunds", f"/api/v1/orders/{one}"),
        *("/api/v1/conversations/{conversation}", "/api/v1/refunds/{refund}"),
        *(
            f"/api/v1/{rows}?{only}"
            for rows in ("conversations", "refunds")
            for only in (f"order_id={one}", f"customer_id=U-{number}")
        ),
        *(f"/api/v1/conversations?status={status}" for status in ("queued", "handed_off")),
        *(f"{REVIEW}/{page}/" for page in ("conversations", "refunds", "activity", "status")),
        *(REVIEW + "/stream/{conversation}/change/", REVIEW + "/refunds/{refund}/"),
        *(
            f"{REVIEW}/{page}/?{search}"
            for page in ("conversations", "refunds")
            for search in (
                *(f"order={one}", f"customer={name}", "refund={refund}", "person=ann"),
                *("tool=refund", "tool=hand_off", "min_amount=50", "min_amount=500"),
                "since=2000-01-01",
                *(f"outcome={outcome}" for outcome in OUTCOMES),
            )
        ),
        *("/admin/webhooks/delivery/", "/admin/webhooks/outgoingevent/"),
        *("/admin/webhooks/delivery/?q=evt_1", "/admin/webhooks/outgoingevent/?q=evt_1"),
        *("/admin/orders/customer/", f"/admin/orders/customer/?q={name}"),
        "/admin/orders/customer/{customer}/change/",
    ]
    return {address: (address.format(**keys), None) for address in addresses}
