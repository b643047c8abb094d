"""Reading HTML and Markdown as headings, paragraphs and list items of plain text."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser

import nh3
from markdown_it import MarkdownIt

from orders.errors import InvalidRequest

# The parser's time grows with the square of how deep they are nested.
MAX_TAGS = 20_000
HEADINGS = {f"h{level}": level for level in range(1, 7)} | {"summary": 6, "dt": 6}
BLOCKS = {
    *HEADINGS,
    *("address", "article", "blockquote", "caption", "dd", "details", "div", "header", "hr", "li"),
    *("main", "ol", "p", "pre", "section", "table", "tr", "ul"),
}
DROPPED = {
    *("aside", "del", "dialog", "footer", "iframe", "nav", "noscript", "object", "s", "script"),
    *("select", "style", "svg", "template", "textarea", "title"),
    *("math", "noembed", "noframes", "plaintext", "xmp"),
}
# Elements without an end tag: those that break a line, and the rest.
VOID = ("br", "hr")
EMPTY = {
    *("area", "base", "basefont", "bgsound", "col", "embed", "frame", "img", "input", "keygen"),
    *("link", "meta", "param", "source", "track", "wbr"),
}
HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:font-size|opacity)\s*:\s*0(?![.\d]*[1-9])",
    re.IGNORECASE,
)
HIDING_CLASSES = {"hidden", "d-none", "sr-only", "visually-hidden", "screen-reader-text"}
HIDING_ROLES = ("navigation", "banner", "contentinfo", "search")
INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)
MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<]|&(?=#?\w+;)|^[#>+~-]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")

_markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@dataclass(frozen=True)
class Block:
    text: str
    # From 1 to 6 for a heading.
    level: int = 0
    # An item of a list, or a row of a table.
    listed: bool = False


def one_line(text: str) -> str:
    return " ".join(INVISIBLE.sub("", text).split())


def _is_hidden(attributes: dict[str, str | None]) -> bool:
    return bool(
        "hidden" in attributes
        or attributes.get("aria-hidden") == "true"
        or attributes.get("role") in HIDING_ROLES
        or HIDING_STYLE.search(attributes.get("style") or "")
        or HIDING_CLASSES.intersection((attributes.get("class") or "").split())
    )


class _Reader(HTMLParser):
    """Reads HTML that nh3 has cleaned, in which every tag is closed."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self.in_main: list[Block] = []
        self.open: list[str] = []
        self.hidden_depth = 0
        self.parts: list[str] = []
        self.link = ""
        self.columns: list[str] = []
        self.cells: list[tuple[str, str]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self.hidden_depth or _is_hidden(dict(attrs)):
            self.hidden_depth += tag not in VOID
            return
        if tag in BLOCKS or tag == "br":
            self._break(tag)
        if tag == "a":
            self.link = dict(attrs).get("href") or ""
        elif tag == "table":
            self.columns = []
        if tag not in VOID:
            self.open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        if self.hidden_depth:
            self.hidden_depth -= 1
            return
        if tag == "a" and self.link and self.link not in "".join(self.parts[-3:]):
            self.parts.append(f" ({self.link})")
        elif tag in ("td", "th"):
            self.cells.append((tag, self._take_text()))
        elif tag == "tr":
            self._end_row()
        elif tag in BLOCKS:
            self._break(tag)
        del self.open[-1:]

    def handle_data(self, data: str) -> None:
        if not self.hidden_depth:
            self.parts.append(data)

    def _take_text(self) -> str:
        text, self.parts = one_line("".join(self.parts)), []
        return text

    def _break(self, tag: str) -> None:
        if tag == "br" or "tr" in self.open:
            self.parts.append(" ")
        elif text := self._take_text():
            level = next((HEADINGS[name] for name in self.open if name in HEADINGS), 0)
            self._add(Block(text, level, "li" in self.open))

    def _end_row(self) -> None:
        """A row is read alone, so each cell is given its column's name."""
        cells, self.cells = self.cells, []
        if not self.columns and all(tag == "th" for tag, _ in cells):
            self.columns = [text for _, text in cells]
            return
        names = self.columns if len(self.columns) == len(cells) else [""] * len(cells)
        pairs = zip(names, (text for _, text in cells), strict=True)
        if row := ", ".join(f"{name}: {text}" if name else text for name, text in pairs if text):
            self._add(Block(row, listed=True))

    def _add(self, block: Block) -> None:
        self.blocks.append(block)
        if "main" in self.open:
            self.in_main.append(block)


def read_html(html: str) -> list[Block]:
    """What a reader of the page sees, without its menus. Of a page with <main>, only that."""
    if html.count("<") > MAX_TAGS:
        raise InvalidRequest(f"An article may have at most {MAX_TAGS:,} tags.")
    # Any element can hide its text, so all are kept, with the attributes that would.
    present = set(re.findall(r"<([a-z][^\s/<>]*)", html.lower()))
    cleaned = nh3.clean(
        f"<div>{html}</div>",
        tags=(present | BLOCKS | {"br"}) - DROPPED - EMPTY,
        clean_content_tags=DROPPED,
        attributes={"*": {"hidden", "aria-hidden", "role", "style", "class"}, "a": {"href"}},
        url_schemes={"http", "https"},
        url_relative="deny",
    )
    reader = _Reader()
    reader.feed(f"<div>{cleaned}</div>")
    reader.close()
    return reader.in_main or reader.blocks


def read_markdown(markdown: str) -> list[Block]:
    return read_html(_markdown.render(markdown))


def as_markdown(blocks: list[Block]) -> str:
    def line(block: Block) -> str:
        mark = f"{'#' * block.level} " if block.level else "- " if block.listed else ""
        return mark + MARKDOWN_MARKS.sub(r"\\\g<0>", block.text)

    return "\n\n".join(map(line, blocks))
