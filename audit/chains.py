"""Checking one stream's hash chain, whether it comes from the database or from a bundle."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self
from uuid import UUID

from audit import format

PUT_BACK = "its content was erased and has been put back"
FAULT = re.compile(
    r"Conversation ([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:, entry (\d{1,18}))?: (.*)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Fault:
    # Both are None if the fault cannot be traced to a stream.
    stream: UUID | None
    seq: int | None
    problem: str

    def __str__(self) -> str:
        if not self.stream:
            return self.problem
        entry = f", entry {self.seq}" if self.seq else ""
        return f"Conversation {self.stream}{entry}: {self.problem}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a fault back from its text, which is how the status keeps it."""
        if not (match := FAULT.fullmatch(text)):
            return cls(None, None, text)
        return cls(UUID(match[1]), int(match[2]) if match[2] else None, match[3])


class Chain:
    """Checks one stream. Call `follow` with each entry in order, and then `end`."""

    def __init__(self, stream: UUID) -> None:
        self.stream = stream
        self.seq = 0
        self.head: str | None = None
        # The `seq` of each entry that has no content, until an `erased` entry names it.
        self._without_content: set[int] = set()

    def skip(self, seq: int, header: str) -> None:
        """Move past an entry without checking it."""
        self.seq, self.head = seq, format.leaf_hash(header).hex()

    def follow(
        self, header: str, fields: dict[str, Any], salt: bytes | None, content: str | None
    ) -> Iterator[Fault]:
        """Check the next entry and yield its faults. `fields` is the parsed header."""
        seq = fields["seq"]
        if seq > self.seq + 1:
            yield Fault(self.stream, self.seq + 1, "the entry is missing")
        elif seq <= self.seq or fields["prev"] != self.head:
            yield Fault(self.stream, seq, "it does not follow the entry before it")
        if salt is None or content is None:
            self._without_content.add(seq)
        elif fields["body"] != format.commitment(salt, content):
            yield Fault(self.stream, seq, "its content was changed")
        if fields["kind"] == format.ERASED:
            named = set(fields.get("erases", ()))
            for restored in sorted(named - self._without_content):
                yield Fault(self.stream, restored, PUT_BACK)
            self._without_content -= named
        self.skip(seq, header)

    def end(self) -> Iterator[Fault]:
        for seq in sorted(self._without_content):
            yield Fault(self.stream, seq, "its content was deleted")


def parse_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
