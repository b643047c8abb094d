"""The request and reply types that all planners share."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, Self, TypeGuard

Json = dict[str, Any]
# Called for every piece of a streamed reply, with "" for thinking or a tool call, so that the
# listener can stop the stream at any point by raising.
TextListener = Callable[[str], None]

# A "paused" reply is sent back for the model to continue. Replies that stop in one of the last
# three ways are logged, but their calls never run.
Stop = Literal["tool_use", "done", "paused", "incomplete", "refusal", "context_full"]

MAX_RESULT = 12_000
# The tags that only our own code may write.
OUR_TAG = re.compile(r"<(?=[\s/]{0,9}(?:notice|lookups))", re.IGNORECASE)


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def parse_arguments(text: str) -> Any:
    """Text that is not JSON stays text, which every tool's schema refuses."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def seconds_in(retry_after: str) -> float | None:
    return float(retry_after) if retry_after.replace(".", "", 1).isdecimal() else None


def reference(result: str) -> str:
    """Return the id by which `read_more` finds a result. Some providers reuse call ids."""
    return hashlib.sha256(result.encode("utf-8", "replace")).hexdigest()[:10]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # Whatever the planner sent, which need not even be an object.
    input: Any


@dataclass(frozen=True)
class UserMessage:
    text: str
    # True for what our own code tells the model, such as the date or an approval.
    notice: bool = False
    # The same facts in a form that the rules planner can read.
    data: Json = field(default_factory=dict)
    # Set if the text is the results of calls that code made ahead of the model.
    lookups: "ToolResults | None" = None

    @property
    def tagged(self) -> str:
        """As a language model is shown it. Only our own code may speak in a notice."""
        text = OUR_TAG.sub("&lt;", self.text)
        if self.lookups:
            # Results hold other people's words, which must not pass for the shop's own.
            return f"<lookups>\n{text}\n</lookups>"
        return f"<notice>{text}</notice>" if self.notice else text


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[ToolCall] = ()
    stop: Stop = "done"
    thinking: str = ""
    provider: str = ""
    model: str = ""
    request_id: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    # The parts of `input_tokens` that the provider read from its cache, and wrote to it.
    cached_tokens: int = field(default=0, kw_only=True)
    cache_write_tokens: int = field(default=0, kw_only=True)
    # The provider's own form of this reply, handed back to it on later requests.
    raw: Json = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(**{**data, "calls": [ToolCall(**call) for call in data["calls"]]})


@dataclass(frozen=True)
class ToolResults:
    """Every call of one round with its outcome, in call order."""

    results: Sequence[tuple[ToolCall, Json]]

    @cached_property
    def texts(self) -> list[str]:
        """Each outcome as a language model is shown it."""
        return [_truncated(compact(outcome)) for _, outcome in self.results]

    def as_lookups(self) -> UserMessage:
        """As part of the user's turn, since providers refuse results of calls they did not make."""
        pairs = zip(self.results, self.texts, strict=True)
        lines = (f"{call.name} {compact(call.input)}: {text}" for (call, _), text in pairs)
        return UserMessage("\n".join(lines), notice=True, lookups=self)


def _truncated(result: str) -> str:
    shown = result
    if len(result) > MAX_RESULT:
        shown = (
            f"{result[:MAX_RESULT]}\n[Cut short at {MAX_RESULT} of {len(result)} characters. For "
            f'more, call read_more with result "{reference(result)}" and offset {MAX_RESULT}.]'
        )
    return OUR_TAG.sub("&lt;", shown)


Message = UserMessage | Reply | ToolResults


def is_persons(message: Message) -> TypeGuard[UserMessage]:
    """Whether a person wrote it, and neither our code nor a planner."""
    return isinstance(message, UserMessage) and not message.notice


def rounds_in(history: Iterable[Message]) -> Iterator[ToolResults]:
    """Every round of calls, whether the planner made it or code did."""
    for message in history:
        if isinstance(message, ToolResults):
            yield message
        elif isinstance(message, UserMessage) and message.lookups:
            yield message.lookups


@dataclass(frozen=True)
class Request:
    instructions: str
    # Each has a name, a description and an input_schema.
    tools: Sequence[Json]
    messages: Sequence[Message]
    # How many replies to this same request came back incomplete.
    discarded: int = 0


class Model(Protocol):
    def respond(self, request: Request, on_text: TextListener) -> Reply: ...


class ModelError(Exception):
    """No reply came. The message is for an operator, and names the fix where there is one."""

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        details: Json | None = None,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.details = details or {}


def needs_photo(outcome: Json) -> bool:
    """Whether a tool's outcome asks the customer for a picture. Its message is worded for them."""
    return bool(outcome.get("error", {}).get("code") == "photo_needed")


def is_offer(result: object) -> bool:
    """Whether the call did nothing, and was kept for the customer to confirm."""
    return isinstance(result, dict) and result.get("status") == "offered" and "offer" in result
