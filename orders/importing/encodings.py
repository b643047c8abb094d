"""Opening a file as text, in whichever encoding it was saved."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

import charset_normalizer

from orders.errors import InvalidRequest
from orders.importing.options import NeedsOption

BLOCK = 65_536
# UTF-32's little-endian mark starts with UTF-16's.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
CODE_PAGES = [f"cp{n}" for n in (1252, 1250, 1251, 932, 949, 936, 950, *range(1253, 1258), 874)]
WORD = re.compile(rb"[^\x00-\x2f\x3a-\x3f]+")
# Western text has a few accents and signs among plain letters. Other scripts come in runs.
NOT_WESTERN = re.compile(r"[^\x00-\x7fÀ-ÿŒœŠšŽž€£¥‘’“”„–—…•°®©™«»¡¿ºªµ§´·½\xa0]|[À-ÿ]{3}")


def encoding_of(file: BinaryIO, told: str) -> tuple[str, bool]:
    """The encoding, and whether it is a guess."""
    file.seek(0)
    opening = file.read(1000)
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if opening.startswith(mark):
            return encoding, False
    if told:
        return told, False
    for encoding, high_bytes in (("utf-16-le", opening[1::2]), ("utf-16-be", opening[::2])):
        if high_bytes.count(0) > len(opening) / 4:
            return encoding, False
    sample = _words_beyond_ascii(file)
    as_utf8 = sample.decode("utf-8", "replace")
    broken = as_utf8.count("\ufffd")
    # A few stray bytes in UTF-8 cost only their rows.
    if 3 * broken <= sum(not character.isascii() for character in as_utf8):
        return "utf-8", False
    if b"\x00" in opening:
        raise InvalidRequest("The file is not text. It must be CSV, xlsx, JSON or JSON Lines.")
    return _code_page(sample), True


@contextmanager
def as_text(file: BinaryIO, encoding: str) -> Iterator[io.TextIOWrapper]:
    file.seek(0)
    # Bytes that are not text become lone surrogates, which the row that holds them then reports.
    text = io.TextIOWrapper(file, encoding, "surrogateescape")
    try:
        yield text
    except UnicodeError:
        raise InvalidRequest(f"The file is cut short, or is not {encoding} throughout.") from None
    finally:
        text.detach()


def _words_beyond_ascii(file: BinaryIO) -> bytes:
    """An export is nearly all digits and commas, which would drown the evidence."""
    file.seek(0)
    words: dict[bytes, None] = {}
    for block in iter(partial(file.read, BLOCK), b""):
        block += file.readline(BLOCK)
        if not block.isascii():
            words |= dict.fromkeys(word for word in WORD.findall(block) if not word.isascii())
        if sum(map(len, words)) > BLOCK:
            break
    return b" ".join(words)


def _code_page(sample: bytes) -> str:
    if not NOT_WESTERN.search(sample.decode("cp1252", "replace")):
        return "cp1252"
    if best := charset_normalizer.from_bytes(sample, cp_isolation=CODE_PAGES).best():
        return best.encoding
    raise NeedsOption("The file is not UTF-8, and its code page is unclear.", "encoding", "NAME")
