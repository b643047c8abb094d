"""A tool call as one readable line."""

from support_agent.llm.types import Json

# While it runs, once it has worked, and when it has not.
VERBS = {
    "get_order": ("Looking up", "Looked up", "Could not look up", "order {order_id}"),
    "get_customer": ("Looking up", "Looked up", "Could not look up", "customer {customer_id}"),
    "fraud_check": ("Checking", "Checked", "Could not check", "the risk on {order_id}"),
    "find_orders": ("Searching", "Searched", "Could not search", "orders for “{query}”"),
    "quote_refund": ("Quoting", "Quoted", "Could not quote", "a refund on {order_id}"),
    "refund": ("Asking for", "Asked for", "Did not get", "a refund on {order_id}"),
    "read_more": ("Reading", "Read", "Could not read", "more of a long result"),
    "hand_off": ("Handing", "Handed", "Could not hand", "over to a person"),
}
FAULTS = {
    "invalid_input": "invalid call",
    "unknown_tool": "no such tool",
    "not_found": "not found",
    "forbidden": "not allowed",
    "denied": "denied",
    "timeout": "timed out",
    "tool_error": "tool failed",
}
MAX_VALUE = 48


class _Shortened(dict[str, object]):
    def __getitem__(self, key: str) -> str:
        text = str(self.get(key, "?"))
        return text if len(text) <= MAX_VALUE else f"{text[: MAX_VALUE - 1]}…"


def describe(call: Json, *, running: bool) -> Json:
    outcome = call["outcome"]
    worked = bool(outcome and outcome["ok"])
    state = "ok" if worked else "failed" if outcome or not running else "running"
    *verbs, subject = VERBS.get(call["name"], ("Calling", "Called", "Could not call", "{name}"))
    values = call["input"] if isinstance(call["input"], dict) else {}
    verb = verbs[("running", "ok", "failed").index(state)]
    fault = FAULTS.get(outcome["error"]["kind"], "failed") if outcome and not worked else ""
    if not outcome and not running:
        verb, fault = verbs[0], "cut short, result not known"
    line = f"{verb} {subject.format_map(_Shortened(values, name=call['name']))}"
    return {**call, "line": line, "state": state, "fault": fault}
