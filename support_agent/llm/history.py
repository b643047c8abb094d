"""What more than one adapter reads from a conversation's history."""

from collections.abc import Sequence

from support_agent.llm.types import Message, Reply

# Set in the `raw` of a reply that was asked for again, because earlier thinking was refused.
THINKING_DROPPED = "earlier_thinking_dropped"


def thinking_starts(history: Sequence[Message]) -> int:
    """Return the index from which thinking is sent. Later blocks were signed without the rest."""
    return max(
        (
            index
            for index, message in enumerate(history)
            if isinstance(message, Reply) and message.raw.get(THINKING_DROPPED)
        ),
        default=0,
    )
