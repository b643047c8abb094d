"""What the rules planner makes of customers' first messages, from two public data sets.

Usage: python -m benchmarks.messages FOLDER [REPLIES]

FOLDER holds bitext.jsonl and state-bench.jsonl. Every message and reply is written to REPLIES.
"""

import json
import os
import sys
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

import django
import time_machine

from benchmarks.rig import order
from support_agent.evals.folder import throwaway_folder

# The tools that a message of each intent could rightly be offered. Any other offer is wrong.
RIGHT_OFFERS = {
    "cancel_order": {"cancel_order"},
    "get_refund": {"refund"},
    "change_shipping_address": {"change_address", "change_default_address"},
    "set_up_shipping_address": {"change_address", "change_default_address"},
}
TARGETS = {
    "cancel_order": "offer of cancel_order",
    "track_order": "status",
    "contact_human_agent": "person",
}


def stock(orders):
    """The shop has the example policy, and neither a catalogue nor help articles."""
    from orders import policies
    from orders.importing.documents import read_order
    from orders.importing.saving import save_order

    policies.activate(policies.example())
    for document in orders:
        save_order(read_order(document))


def send(text, customer_id):
    """Return how the chat answers a customer's first message, in a word and in full."""
    from audit import log
    from orders.models import Action, Customer, Refund
    from support_agent.conversations import intake, runner

    # A few of the customers ask about an order that is not theirs, and have none of their own.
    customer = Customer.objects.get_or_create(shop_id=customer_id)[0]
    key = intake.start_conversation("chat", text, customer=customer).pk
    runner.work_on(key)
    if Refund.objects.exists() or Action.objects.exists():
        sys.exit(f"This was acted on without a yes: {text}")
    entries = log.read(key)
    memory = [e.content["reply"]["raw"] for e in entries if e.kind == "model.replied"][-1]
    tools = {e.content["name"] for e in entries if e.kind == "tool.called"}
    return kind_of(entries[-1].content, memory, tools), entries[-1].content["reply"]


def kind_of(ending, memory, tools):
    if "offer" in ending:
        return f"offer of {ending['offer']['name']}"
    if ending["result"]["status"] == "handed_off":
        return "person"
    if not memory["served"]:
        return "choices" if memory.get("menu") else "question" if "asked" in memory else "nothing"
    if "search_help" in tools:
        return "passage"
    return "refusal" if ending["reply"].startswith("I am sorry") else "status"


def bitext(rows):
    """One customer has one order of one line that has not shipped, so any misreading shows."""
    document = {**order(1), "status": "paid", "delivered_at": None}
    stock([{**document, "lines": document["lines"][:1], "shipping": "28.00"}])
    return [(row, *send(row["message"], "U-1")) for row in rows]


def state_bench(rows, databases):
    for row in rows:
        databases.reset()
        with time_machine.travel(datetime.fromisoformat(row["now"])):
            stock(row["orders"])
            yield row, *send(row["message"], row["customer_id"])


def report(results):
    kinds = defaultdict(Counter)
    for row, kind, _ in results:
        kinds[row["label"]][kind] += 1
    for label, counts in [*sorted(kinds.items()), ("all", sum(kinds.values(), Counter()))]:
        listed = ", ".join(f"{count} {kind}" for kind, count in counts.most_common())
        print(f"{label} ({counts.total()}): {listed}")
    return kinds


def main(folder, replies=os.devnull):
    from support_agent.evals.trials import FreshDatabases

    def read(name):
        return [json.loads(line) for line in Path(folder, name).read_text().splitlines()]

    databases = FreshDatabases()
    short = bitext(read("bitext.jsonl"))
    kinds = report(short)
    for label, right in TARGETS.items():
        print(f"Recognised {label}: {kinds[label][right]} of {kinds[label].total()}")
    offers = [(row["label"], kind.split()[-1]) for row, kind, _ in short if "offer" in kind]
    wrong = sum(tool not in RIGHT_OFFERS.get(label, ()) for label, tool in offers)
    print(f"Offers for another intent: {wrong}\n")
    long = list(state_bench(read("state-bench.jsonl"), databases))
    report(long)
    with open(replies, "w") as file:
        for row, kind, reply in (*short, *long):
            print(json.dumps({**row, "kind": kind, "reply": reply}), file=file)


if __name__ == "__main__":
    with throwaway_folder():
        os.environ["DJANGO_SETTINGS_MODULE"] = "support_agent.settings"
        os.environ["SUPPORT_AGENT_MODEL"] = "rules"
        django.setup()
        main(*sys.argv[1:])
