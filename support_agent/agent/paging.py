"""The `read_more` tool, which pages through a result that was too long to show whole."""

from support_agent.agent.context import ExecutionContext
from support_agent.agent.tool import Tool, ToolError
from support_agent.llm.types import Json, compact, reference, rounds_in

# In characters. JSON escaping can double a page, which must still fit in MAX_RESULT.
PAGE = 5_500


def _read_more(result: str, offset: int, context: ExecutionContext) -> Json:
    rounds = rounds_in(reversed(context.history))
    for whole in (compact(outcome) for done in rounds for _, outcome in done.results):
        if reference(whole) == result:
            end = int(offset) + PAGE
            return {"text": whole[int(offset) : end], "next": end if end < len(whole) else None}
    raise ToolError("not_found", "That result is not at hand. Make its call again.")


read_more = Tool(
    "read_more",
    "Read on in a result that was cut short. Its last line gives the arguments.",
    {
        "type": "object",
        "properties": {
            "result": {"type": "string", "maxLength": 20},
            "offset": {"type": "integer", "minimum": 0},
        },
        "required": ["result", "offset"],
        "additionalProperties": False,
    },
    _read_more,
    read_only=True,
)
