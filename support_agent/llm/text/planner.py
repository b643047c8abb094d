import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from support_agent.llm.native import in_turns
from support_agent.llm.text import actions
from support_agent.llm.types import (
    Json,
    Message,
    ModelError,
    Reply,
    Request,
    TextListener,
    ToolCall,
    ToolResults,
    UserMessage,
)

if TYPE_CHECKING:
    from support_agent.llm.chat import Completion, Endpoint

PROVIDER = "text"
MAX_TOKENS = 512
# The tool name given to an action that cannot be parsed, so that it is refused and logged.
UNREADABLE = "(unreadable)"
LABEL = re.compile(
    r"(?:^[ \t>#*_-]{0,9}|(?<=[.)\]]) +(?=Action|Observation))"
    r"(?i:(thought|action[ _]?input|action|observation|(?:final[ _]?)?answer|customer))"
    r"[ \t]{0,3}\d{0,3}[ \t*_]{0,5}[:：][*_]{0,2}",
    re.MULTILINE,
)
# Not every server honours stop sequences, so `_sections` cuts the reply at them too.
STOP_SEQUENCES = ["\nObservation:", "\nCustomer:", "<notice"]
REFUSED = re.compile(r"[Uu]nsupported parameter: '(max_tokens|stop)'")
THINKING = re.compile(r"\A\s*<think>(.*?)</think>", re.DOTALL)
FINISH = re.compile(r"(?:finish|(?:final[ _]?)?answer)\s*[(\[](.*)[)\]]", re.I | re.DOTALL)
FORMAT = """\
To use a tool, write a line like this, and stop:

Action: tool_name(argument="value", other=[(a="1", b=2)])

The result comes back as an Observation. Never write one yourself. Several Action lines run \
together. When you are ready to speak to the customer, write:

Answer: what you tell the customer

You may put a line that starts with Thought: before either."""
# Ends each user message. Without it, a small model continues the customer's text.
CUE = "Your turn. Start with Action: or Answer:"
_LOOKUP = ToolCall("example", "get_order", {"order_id": "X-0"})
# A small model follows an example of the format far better than a description.
EXAMPLE: list[Message] = [
    UserMessage("First, an example with a made-up order.", notice=True),
    UserMessage("Has order X-0 left yet?"),
    Reply(calls=[_LOOKUP], stop="tool_use"),
    ToolResults([(_LOOKUP, {"ok": True, "result": {"status": "shipped"}})]),
    Reply("Yes, order X-0 has shipped."),
    UserMessage("The real conversation starts here.", notice=True),
]


class TextPlanner:
    def __init__(self, endpoint: "Endpoint") -> None:
        self.endpoint = endpoint
        # OpenAI's current models refuse `max_tokens` and `stop`.
        self.takes_limits = not endpoint.client.is_openai

    def _complete(self, request: Request, on_text: TextListener) -> "Completion":
        if self.takes_limits:
            limits = {"max_tokens": MAX_TOKENS * 2**request.discarded, "stop": STOP_SEQUENCES}
            try:
                return self.endpoint.complete(body(request) | limits, request.messages, on_text)
            except ModelError as error:
                # Behind a proxy, only its refusal tells us that this is such a model.
                named = error.details.get("parameter") in tuple(limits) or REFUSED.search(
                    str(error)
                )
                if error.details.get("status") != 400 or not named:
                    raise
            self.takes_limits = False
        return self.endpoint.complete(body(request), request.messages, on_text)

    def respond(self, request: Request, on_text: TextListener) -> Reply:
        completion = self._complete(request, on_text)
        if completion.stop == "context_full":
            return Reply(stop="context_full", provider=PROVIDER, **completion.about)
        written = str(completion.message.get("content") or "")
        sections, cut = _sections(written)
        raw = {"content": written, **completion.raw}
        about = {"provider": PROVIDER, "raw": raw, **completion.about}
        reply = replace(_reply(sections, request), **about)
        # Hitting the token limit does not matter if it happened in the part that was cut off.
        whole = completion.stop == "done" or (cut and completion.stop == "incomplete")
        return reply if whole else replace(reply, stop=completion.stop)


def body(request: Request) -> Json:
    tools = "\n".join(_described(tool, request.tools) for tool in request.tools)
    system = "\n\n".join(filter(None, [request.instructions, tools and f"Tools:\n{tools}", FORMAT]))
    example = EXAMPLE if any(tool["name"] == _LOOKUP.name for tool in request.tools) else []
    messages = (part for message in (*example, *request.messages) for part in _messages(message))
    turns = in_turns(system, messages)
    for turn in turns:
        turn["content"] += f"\n\n{CUE}" if turn["role"] == "user" else ""
    return {"messages": turns}


def _sections(text: str) -> tuple[list[tuple[str, str]], bool]:
    """Return each label with its text, and whether the reply was cut.

    It is cut where the model starts to write an observation, a notice or a customer's message.
    """
    sections = []
    if thought := THINKING.match(text):
        sections.append(("thought", thought[1].strip()))
    own, notice, _ = THINKING.sub("", text).partition("<notice")
    start, *labelled = LABEL.split(re.sub(r"(?m)^```\w*$", "", own))
    if start.strip():
        alone = not labelled or labelled[0].lower() == "customer"
        sections.append(("answer" if alone else "thought", start.strip()))
    for label, words in zip(labelled[::2], labelled[1::2], strict=True):
        label = re.sub(r"final|[ _]", "", label.lower())
        acted = any(kind == "action" for kind, _ in sections)
        # An answer that follows an action could only guess at its result.
        if label in ("observation", "customer") or (label == "answer" and acted):
            return sections, True
        if label == "actioninput" and sections and sections[-1][0] == "action":
            sections[-1] = ("action", f"{sections[-1][1]}\n{words.strip()}")
        elif label == "action" and (finish := FINISH.fullmatch(words.strip())):
            sections += [] if acted else [("answer", finish[1].strip().strip('"'))]
        else:
            sections.append((label, words.strip()))
    return sections, bool(notice)


def _reply(sections: Sequence[tuple[str, str]], request: Request) -> Reply:
    def under(label: str) -> list[str]:
        return [words for kind, words in sections if kind == label and words]

    thinking = "\n".join(under("thought"))
    if under("answer") and not under("action"):
        return Reply(under("answer")[0], thinking=thinking)
    calls = [
        _call(f"call_{len(request.messages)}_{n}", line, request.tools)
        for n, line in enumerate(under("action") or [""])
    ]
    return Reply(calls=calls, stop="tool_use", thinking=thinking)


def _call(call_id: str, line: str, tools: Sequence[Json]) -> ToolCall:
    try:
        return ToolCall(call_id, *actions.parse(line, tools))
    except actions.Unreadable as error:
        problem = str(error) if line else "It has neither an Action nor an Answer."
        return ToolCall(call_id, UNREADABLE, {"line": line[:1000], "problem": problem})


def _described(tool: Json, tools: Sequence[Json]) -> str:
    schema = tool["input_schema"]
    lines = [f"- {tool['name']}: {tool['description']}"]
    first = next(other for other in tools if other["input_schema"] == schema)
    if first is not tool and len(schema.get("properties", ())) > 1:
        return f"{lines[0]}\n    The same arguments as {first['name']}."
    for name, field in schema.get("properties", {}).items():
        needed = "" if name in schema.get("required", ()) else ", optional"
        about = field.get("description", "") if isinstance(field, dict) else ""
        lines.append(f"    {name} ({_shape(field)}{needed}) {about}".rstrip())
    return "\n".join(lines)


def _shape(schema: Any) -> str:
    match schema:
        case {"enum": choices}:
            return " | ".join(map(str, choices))
        case {"items": items}:
            return f"[{_shape(items)}, ...]"
        case {"properties": properties}:
            return f"({', '.join(f'{name}={_shape(part)}' for name, part in properties.items())})"
        case {"type": kind}:
            return str(kind)
    return "any"


def _messages(message: Message) -> Iterator[Json]:
    match message:
        case UserMessage(notice=True):
            yield {"role": "user", "content": message.tagged}
        case UserMessage():
            # Labels are defused, so that a customer cannot forge an Observation.
            words = LABEL.sub(lambda label: re.sub("[:：]", " -", label[0]), message.tagged)
            yield {"role": "user", "content": f"Customer: {words}"}
        case ToolResults():
            pairs = zip(message.results, message.texts, strict=True)
            lines = (f"Observation: {_observed(call, text)}" for (call, _), text in pairs)
            yield {"role": "user", "content": "\n".join(lines)}
        case Reply():
            own = message.thinking and message.provider == PROVIDER
            thought = [f"Thought: {message.thinking}"] if own else []
            steps = [f"Action: {_action(call)}" for call in message.calls]
            said = "\n".join([*thought, *(steps or [f"Answer: {message.text}"])])
            yield {"role": "assistant", "content": said}


def _is_unreadable(call: ToolCall) -> bool:
    return call.name == UNREADABLE and isinstance(call.input, dict) and "problem" in call.input


def _action(call: ToolCall) -> str:
    if _is_unreadable(call):
        return str(call.input.get("line"))
    return actions.write(call.name, call.input if isinstance(call.input, dict) else {})


def _observed(call: ToolCall, text: str) -> str:
    if not _is_unreadable(call):
        return text
    return (
        f"Error: that could not be read. {call.input['problem']} Write either Action: "
        'tool_name(argument="value") or Answer: what you tell the customer.'
    )
