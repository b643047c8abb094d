"""Tools that an operator adds. We check and log their calls, but cannot vouch for them."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from orders.database import release_connection
from orders.errors import NeedsConsent
from support_agent.agent import ExecutionContext, Tool, ToolError
from support_agent.llm.types import Json
from support_agent.tools.base import Caller, caller_of, make_offer

# What every provider accepts.
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
ARGUMENT_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def check_argument_names(tool: Tool) -> None:
    """For one name of another form, Anthropic refuses every request that lists the tool."""
    for name in tool.schema.get("properties", ()):
        if not ARGUMENT_NAME.fullmatch(name):
            raise ValueError(
                f"The argument {name[:80]!r} of {tool.name} must be named with at most 64 "
                "letters, digits, _, . and -."
            )


@dataclass(frozen=True, eq=False)
class AddedTool(Tool):
    """A conversation that is bound to a customer gets it only if one of these fields is set."""

    # The argument that names the customer. In a bound conversation it can only be theirs.
    customer_argument: str = field(default="", kw_only=True)
    # It neither shows nor changes anything of any customer's.
    impersonal: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not NAME.fullmatch(self.name):
            raise ValueError(f"{self.name!r} must be at most 64 letters, digits, _ and -.")
        if self.schema.get("type") != "object":
            raise ValueError(f'The schema of {self.name} must have the type "object".')
        if self.customer_argument not in ("", *self.schema.get("properties", ())):
            raise ValueError(f"{self.name} has no argument {self.customer_argument!r}.")

    def _run(self, arguments: Json, context: ExecutionContext) -> Any:
        if self.customer_argument and (bound := caller_of(context).customer):
            given = arguments.get(self.customer_argument, bound.shop_id)
            if str(given) != bound.shop_id:
                raise ToolError("forbidden", f"This conversation is about {bound.shop_id} only.")
            arguments = {**arguments, self.customer_argument: given}
            if refusal := self.refusal(arguments):
                raise ToolError("invalid_input", refusal["error"]["message"])
        try:
            if not self.read_only and isinstance(context.caller, Caller):
                context.caller.requester.require_consent(self._question(arguments))
            return super()._run(arguments, context)
        except NeedsConsent as needed:
            return make_offer(self.name, arguments, needed, context)
        finally:
            release_connection()

    def _question(self, arguments: Json) -> str:
        # As JSON, so that a value cannot pass for part of the question.
        given = json.dumps(arguments, ensure_ascii=False, sort_keys=True)
        return f"Run {self.name} with {given}?"
