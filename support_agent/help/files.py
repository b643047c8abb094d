"""Reading one Markdown or HTML file as an article."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import PurePath

from orders.errors import InvalidRequest
from orders.text_files import decode_file
from support_agent.help import markup

MARKDOWN, HTML = (".md", ".markdown", ".txt"), (".html", ".htm")
SUFFIXES = (*MARKDOWN, *HTML)
MAX_BYTES = 2_000_000
# YAML between "---" lines, or TOML between "+++" lines.
FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(?=[\w#\n])(.*?)^\1[ \t]*$", re.S | re.M)
FIELD = re.compile(r"^(\w+)[ \t]*[:=](.*(?:\n[ \t]+\S.*)*)", re.M)
QUOTED = re.compile(r"""(["'])(.*)\1(?:\s+#.*)?""")


@dataclass(frozen=True)
class Document:
    title: str
    body: str
    url: str
    published: bool


class _Head(HTMLParser):
    """Finds a page's <title> and its canonical link."""

    def __init__(self) -> None:
        super().__init__()
        self.title, self.url, self.in_title = "", "", False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.in_title = tag == "title" and not self.title
        if tag == "link" and (dict(attrs).get("rel") or "").lower() == "canonical":
            self.url = self.url or (dict(attrs).get("href") or "").strip()

    def handle_endtag(self, tag: str) -> None:
        self.in_title = False

    def handle_data(self, data: str) -> None:
        if self.in_title:
            self.title += data


def read(name: str, data: bytes) -> Document:
    """Raises InvalidRequest, with a message that does not repeat the name."""
    path = PurePath(name)
    fields, body = _front_matter(_text_of(path, data))
    if path.suffix.lower() in HTML:
        blocks, head = markup.read_html(body), _Head()
        # Text saved by Word has marks such as <![if …]>, and the parser raises on unknown ones.
        head.feed(body.replace("<![", "<!"))
        body, fallback, url = markup.as_markdown(blocks), markup.one_line(head.title), head.url
    else:
        blocks, fallback, url = markup.read_markdown(body), "", ""
    if all(block.level for block in blocks):
        raise InvalidRequest("It has no text to answer from.")
    heading = next((block.text for block in blocks if block.level == 1), "")
    from_name = re.sub(r"[-_]+", " ", path.stem).strip().capitalize()
    url = fields.get("url") or url
    return Document(
        title=fields.get("title") or heading or fallback or from_name,
        body=body.strip(),
        # A site generator's "/shipping/" leads nowhere from an email.
        url="" if url.startswith(("/", ".")) else url,
        published=fields.get("draft", "").lower() not in ("true", "yes")
        and fields.get("published", "").lower() not in ("false", "no"),
    )


def _text_of(path: PurePath, data: bytes) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise InvalidRequest(f"Its name must end in one of: {', '.join(SUFFIXES)}.")
    if len(data) > MAX_BYTES:
        raise InvalidRequest(f"A file may have at most {MAX_BYTES:,} bytes.")
    try:
        text = decode_file(data, str(path)) if data else ""
    except UnicodeError:
        raise InvalidRequest("It is not text. Save it as UTF-8.") from None
    if "\x00" in text:
        raise InvalidRequest("It is not text: it holds a NUL character.")
    return text


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """Its top-level fields as text, and the rest of the file."""
    if not ((found := FRONT_MATTER.match(text)) and (pairs := FIELD.findall(found[2]))):
        return {}, text
    fields = {}
    for key, written in pairs:
        value = re.sub(r"^[>|][+-]? ", "", markup.one_line(written))
        if quoted := QUOTED.fullmatch(value):
            value = quoted[2].replace('\\"', '"').replace("''", "'")
        fields[key.lower()] = value
    return fields, text[found.end() :]
