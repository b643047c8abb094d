"""A tool call as one line, such as "Looked up order A-8821"."""

from orders.actions import kinds
from orders.actions.kind import kind_named
from support_agent.conversations.sentences.wording import truncated
from support_agent.llm.types import Json, is_offer

MAX_ARGUMENT = 48
ASKING = ("Asking for", "Asked for", "Did not get")
PREVIEWING = ("Previewing", "Previewed", "Could not preview")
# For each tool: the verb while it runs, after success and after failure, and the verb's object.
CALL_VERBS = {
    "get_order": ("Looking up", "Looked up", "Could not look up", "order {order_id}"),
    "get_customer": ("Looking up", "Looked up", "Could not look up", "customer {customer_id}"),
    "fraud_check": ("Checking", "Checked", "Could not check", "the risk on {order_id}"),
    "find_orders": ("Searching", "Searched", "Could not search", "orders for “{query}”"),
    "find_products": ("Searching", "Searched", "Could not search", "products for “{query}”"),
    "search_help": ("Searching", "Searched", "Could not search", "help for “{query}”"),
    "quote_refund": ("Quoting", "Quoted", "Could not quote", "a refund on {order_id}"),
    "refund": (*ASKING, "a refund on {order_id}"),
    "withdraw": ("Withdrawing", "Withdrew", "Could not withdraw", "request {request_id}"),
    "read_more": ("Reading", "Read", "Could not read", "more of a long result"),
    "hand_off": ("Handing", "Handed", "Could not hand", "over to a person"),
}
CALL_ERRORS = {
    "invalid_input": "invalid call",
    "unknown_tool": "no such tool",
    "not_found": "not found",
    "forbidden": "not allowed",
    "denied": "denied",
    "timeout": "timed out",
    "tool_error": "tool failed",
}


class _Arguments(dict[str, object]):
    """For `format_map`. An invalid call may lack an argument, or have a very long one."""

    def __getitem__(self, key: str) -> str:
        return truncated(str(self.get(key, "?")), MAX_ARGUMENT)


def describe_call(call: Json, *, running: bool) -> Json:
    """The call, with its `line` of text, its `state` and its `fault` added."""
    outcome = call["outcome"]
    worked = bool(outcome and outcome["ok"])
    state = "ok" if worked else "failed" if outcome or not running else "running"
    values = call["input"] if isinstance(call["input"], dict) else {}
    *verbs, subject = _verbs_and_subject(call["name"], values)
    verb = verbs[("running", "ok", "failed").index(state)]
    fault = CALL_ERRORS.get(outcome["error"]["kind"], "failed") if outcome and not worked else ""
    if not outcome and not running:
        verb, fault = verbs[0], "cut short, result not known"
    if worked and is_offer(outcome.get("result")):
        verb = "Offered"
    line = f"{verb} {subject.format_map(_Arguments(values, name=call['name']))}"
    return {**call, "line": line, "state": state, "fault": fault}


def _verbs_and_subject(name: str, values: Json) -> tuple[str, ...]:
    if name in kinds.NAMES:
        subject = kind_named(name).subject.format(order="{order_id}")
        whose = " for customer {customer_id}" if "customer_id" in values else ""
        verbs = PREVIEWING if values.get("preview") is True else ASKING
        return (*verbs, f"{subject[:1].lower()}{subject[1:]}{whose}")
    *others, subject = CALL_VERBS.get(name, ("Calling", "Called", "Could not call", "{name}"))
    if name in ("refund", "quote_refund") and values.get("to") == "store_credit":
        subject = "store credit on {order_id}"
    return (*others, subject)
