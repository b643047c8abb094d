"""A worker's memory over 20,000 conversations, then tools and pages at two sizes of shop."""

import json
import sys
import time
from contextlib import ExitStack
from statistics import median

import httpx2
import psutil

from benchmarks.frameworks import Contender
from benchmarks.rig import rig

CONVERSATIONS = int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdecimal() else 20_000
TENTH, AT_ONCE, ROUNDS = CONVERSATIONS // 10, 32, 40


def grow(bench):
    """Leaves the shops `small` and `large`, each with a few orders that are not yet refunded."""
    bench.shop("small", TENTH + ROUNDS)
    with ExitStack() as stack:
        Contender.start(stack, bench, "product", "small").run(TENTH, AT_ONCE)
    bench.shop("large", CONVERSATIONS + ROUNDS)
    with ExitStack() as stack:
        worker, sizes = Contender.start(stack, bench, "product", "large"), []
        for _ in range(10):
            worker.run(TENTH, AT_ONCE)
            sizes.append(f"{psutil.Process(worker.process.pid).memory_info().rss / 1e6:.0f}")
        print(f"Resident MB after each {TENTH:,} conversations: {' '.join(sizes)}", flush=True)


def visitor(stack, bench, shop):
    bench.sql(shop, "VACUUM ANALYZE")
    account = json.loads(bench.command(shop, "add_user", "ann", "--role", "admin", "--json"))
    client = httpx2.Client(base_url=stack.enter_context(bench.serving(shop)), timeout=60)
    client.headers["authorization"] = f"Bearer {account['token']}"
    client.get("/sign-in")
    form = {"username": "ann", "password": account["password"]}
    client.post("/sign-in", data={**form, "csrfmiddlewaretoken": client.cookies["csrftoken"]})
    return client


def requests_to(bench, shop):
    """By name: the path, and for a tool its arguments in each round."""
    unused = bench.sql(shop, "SELECT count(*) FROM orders_refund")
    refund, conversation, order = bench.sql(
        shop, "SELECT ARRAY[id, stream_id::text, order_id::text] FROM orders_refund LIMIT 1"
    )

    def what(n):
        return {
            "order_id": f"B-{unused + n}",
            "reason": "damaged",
            "lines": [{"line_id": "1", "quantity": 1}],
        }

    tools = {
        "get_order": lambda n: {"order_id": f"B-{n}"},
        "get_customer": lambda n: {"customer_id": f"U-{n}"},
        "fraud_check": lambda n: {"order_id": f"B-{n}"},
        "find_orders": lambda n: {"query": "headphones", "customer_id": f"U-{n}"},
        "quote_refund": what,
        "refund": what,
    }
    pages = {
        **{path: path for path in ("/", "/approvals", "/refunds", "/orders", "/customers")},
        **{path: path for path in ("/api/v1/refunds", "/api/v1/conversations", "/overview")},
        "a conversation": f"/conversations/{conversation}",
        "a refund": f"/refunds/{refund}",
        "an order": f"/orders/{order}",
        # The small shop's last order, whose number is part of few others.
        "inbox search, a number": f"/?queue=all&q=B-{TENTH - 1}",
        "inbox search, a common word": "/?queue=all&q=headphones",
        "customer search": f"/customers?q=Buyer+{TENTH - 1}",
        "order search, a number": "/orders?q=B-17",
        "order search, a name": f"/orders?q=Buyer+{TENTH - 1}",
        "order search, a common word": "/orders?q=headphones",
    }
    return {
        **{name: (f"/api/v1/tools/{name}", arguments) for name, arguments in tools.items()},
        "find_orders, shop-wide": ("/api/v1/tools/find_orders", lambda n: {"query": "headphones"}),
        **{name: (path, None) for name, path in pages.items()},
    }


def milliseconds(client, path, arguments, n):
    began = time.perf_counter()
    answer = client.post(path, json=arguments(n)) if arguments else client.get(path)
    taken = 1000 * (time.perf_counter() - began)
    if answer.status_code != 200 or (arguments and not answer.json()["ok"]):
        sys.exit(f"{path} answered {answer.status_code}: {answer.text[:200]}")
    return taken


def compare(bench):
    with ExitStack() as stack:
        shops = [
            (visitor(stack, bench, name), requests_to(bench, name)) for name in ("small", "large")
        ]
        print(
            f"Median ms of {ROUNDS}, at {TENTH:,} and {CONVERSATIONS:,} orders and conversations:"
        )
        for name in shops[0][1]:
            pairs = [
                [milliseconds(client, *requests[name], n) for client, requests in shops]
                for n in range(ROUNDS)
            ]
            small, large = map(median, zip(*pairs, strict=True))
            print(f"  {name:<28} {small:6.1f} {large:6.1f}  {large / small:.2f} times", flush=True)


def main():
    with rig() as bench:
        grow(bench)
        compare(bench)


if __name__ == "__main__":
    main()
