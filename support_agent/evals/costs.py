"""What trials asked of a model, and what that costs."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from audit import log
from support_agent.agent.context import Kind
from support_agent.llm.loading import RULES

# US dollars for a million input and output tokens, in December 2026.
CLAUDE_PRICES = {
    "claude-sonnet-5-6": (2.0, 10.0),
    "claude-sonnet-5-5": (2.0, 10.0),
    # For requests of up to 100,000 input tokens.
    "claude-haiku-5-5": (0.1, 0.5),
}
# Anthropic's prices to read and to write its five-minute cache, as multiples of the input price.
CACHE_READ, CACHE_WRITE = 0.1, 1.25


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    # Both are parts of `input_tokens`.
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def usage_in(entries: Sequence[log.Logged]) -> Usage:
    """A request that failed counts as one. The rules planner is no model, and makes none."""
    replies = [entry.content["reply"] for entry in entries if entry.kind == Kind.MODEL_REPLIED]
    replies = [reply for reply in replies if reply["provider"] != RULES]
    counts = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
    return Usage(
        requests=len(replies) + sum(entry.kind == Kind.MODEL_FAILED for entry in entries),
        **{name: sum(reply.get(name, 0) for reply in replies) for name in counts},
    )


@dataclass(frozen=True)
class Prices:
    """US dollars for a million tokens."""

    input: float
    output: float
    cached: float

    def cost(self, usage: Usage) -> float:
        plain = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        return (
            (plain + usage.cache_write_tokens * CACHE_WRITE) * self.input
            + usage.cached_tokens * self.cached
            + usage.output_tokens * self.output
        ) / 1_000_000


def prices_for(
    planner: str, input: float | None, output: float | None, cached: float | None
) -> Prices | None:
    """The given prices, completed from those that we know. None if there are none of either."""
    given = [price for price in (input, output, cached) if price is not None]
    if not all(0 <= price <= 1_000_000 for price in given):
        raise ValueError("A price must be from 0 to 1,000,000, such as 2.5.")
    claude = _claude_model(planner)
    usual_input, usual_output = CLAUDE_PRICES.get(claude, (None, None))
    input = usual_input if input is None else input
    output = usual_output if output is None else output
    if input is None or output is None:
        if given:
            raise ValueError(
                f"{planner} has no known price. Give --input-price and --output-price."
            )
        return None
    if cached is None:
        cached = input * CACHE_READ if claude else input
    return Prices(input, output, cached)


def _claude_model(planner: str) -> str:
    provider, _, model = planner.partition(":")
    if provider != "anthropic":
        return ""
    # The SDK takes seconds to import, so only those who choose it pay for it.
    from support_agent.llm.claude import DEFAULT_MODEL

    return model or DEFAULT_MODEL
