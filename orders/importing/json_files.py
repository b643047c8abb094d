"""Reading JSON as a stream, whether it holds one order a line or one array."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from orders.errors import InvalidRequest

MAX_ORDER_CHARACTERS = 2_000_000
CHUNK = 65_536
# Space, comment lines and the code fences that come along when text is copied from a page.
FILLER = re.compile(r"(?:[\s,]|(?://|```).*\n|```\Z)*+")


def opens_with_json(opening: str) -> bool:
    return bool(re.match(r"\{|\[\s*[{\]]", _skip_filler(opening)))


def may_be_json(opening: str) -> bool:
    """Its first row may be broken, and should then cost only itself."""
    return opening.lstrip().startswith("[") or "\n{" in opening


def _skip_filler(text: str) -> str:
    return FILLER.sub("", text, count=1)


def json_values(text: io.TextIOBase) -> Iterator[tuple[int, Any]]:
    """Each row's number, and its JSON value or what is wrong with it."""
    text.seek(0)
    opening = _skip_filler(text.read(CHUNK))
    text.seek(0)
    # One order spread over several lines is read like an array of one.
    spread = opening.startswith("[") or opening.partition("\n")[0].strip() == "{"
    return _values(text) if spread else _lines(text)


def _lines(text: io.TextIOBase) -> Iterator[tuple[int, Any]]:
    for row, line in enumerate(iter(lambda: text.readline(MAX_ORDER_CHARACTERS), ""), 1):
        if len(line) == MAX_ORDER_CHARACTERS and not line.endswith("\n"):
            while (rest := text.readline(CHUNK)) and not rest.endswith("\n"):
                pass
            yield row, InvalidRequest(f"The row has over {MAX_ORDER_CHARACTERS:,} characters.")
        elif _skip_filler(f"{line}\n"):
            try:
                yield row, json.loads(line)
            except (ValueError, RecursionError) as error:
                yield row, InvalidRequest(f"The row is not valid JSON: {_cause(error)}.")


def _values(text: io.TextIOBase) -> Iterator[tuple[int, Any]]:
    decoder, buffer, row = json.JSONDecoder(), _skip_filler(text.read(CHUNK)), 1
    in_array = buffer.startswith("[")
    buffer = buffer.removeprefix("[")
    while True:
        buffer = _skip_filler(buffer)
        if in_array and buffer.startswith("]"):
            buffer, in_array = buffer[1:], False
            continue
        try:
            value, end = decoder.raw_decode(buffer)
        except (ValueError, RecursionError) as error:
            if len(buffer) < MAX_ORDER_CHARACTERS and (more := text.read(CHUNK)):
                buffer += more
                continue
            if buffer or in_array:
                problem = f"The JSON breaks here, and the rest was not read: {_cause(error)}."
                yield row, InvalidRequest(problem)
            return
        yield row, value
        buffer, row = buffer[end:], row + 1


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
    return "it is nested too deeply, or holds too long a number"
