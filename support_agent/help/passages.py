"""Splitting an article into passages, without the sentences that only the policy may state."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from support_agent.help import markup, terms, words
from support_agent.help.models import Article, Passage

MAX_PASSAGE = 600
MAX_HEADING = 200
# In place of a title such as "30-day returns".
PLAIN_TITLE = "Help article"
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!approx\.)\s+(?![a-z])")


@dataclass(frozen=True)
class LeftOut:
    sentence: str
    # "window" or "fee".
    states: str


@dataclass
class Split:
    passages: list[Passage] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def keeps(self, sentence: str, context: str = "") -> bool:
        if states := terms.stated_in(sentence, context):
            self.left_out.append(LeftOut(sentence, states))
        return not states


def split(article: Article) -> Split:
    """The passages are not saved."""
    result = Split()
    title = article.title if result.keeps(article.title) else PLAIN_TITLE
    for headings, paragraphs in _sections(markup.read_markdown(article.body)):
        above = " / ".join([article.title, *headings])
        heading = headings[-1] if headings and headings[-1] != article.title else ""
        if heading and result.keeps(heading, above):
            heading += " " if heading[-1] in "?:.!" else ": "
        else:
            heading = ""
        heading_words = words.for_index(above)
        for lines in paragraphs:
            for text in _pieces(list(_kept(lines, above, result))):
                passage = Passage(article=article, title=title, text=heading + text)
                passage.heading_words = heading_words
                passage.text_words = words.for_index(text)
                result.passages.append(passage)
    return result


def _sections(blocks: list[markup.Block]) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Each run of paragraphs, with the headings above it. A list joins the paragraph before it."""
    headings: dict[int, str] = {}
    paragraphs: list[list[str]] = []
    for block in blocks:
        if block.level and len(block.text) <= MAX_HEADING:
            if paragraphs:
                yield list(headings.values()), paragraphs
            headings = {level: text for level, text in headings.items() if level < block.level}
            headings[block.level], paragraphs = block.text, []
        elif paragraphs and (block.listed or paragraphs[-1][-1].endswith((":", "?"))):
            paragraphs[-1].append(f"- {block.text}" if block.listed else block.text)
        else:
            paragraphs.append([f"- {block.text}" if block.listed else block.text])
    if paragraphs:
        yield list(headings.values()), paragraphs


def _kept(lines: list[str], above: str, result: Split) -> Iterator[str]:
    """The paragraph's sentences, each with the space or line break that comes before it."""
    context = above
    for line in lines:
        gap = "\n"
        for sentence in SENTENCE_END.split(line):
            if result.keeps(sentence, context):
                yield gap + sentence
                gap = " "
            if terms.names_subject(sentence):
                context = f"{above} / {sentence[:MAX_PASSAGE]}"


def _pieces(sentences: list[str]) -> Iterator[str]:
    piece = ""
    for sentence in sentences:
        if piece and len(piece) + len(sentence) > MAX_PASSAGE:
            yield piece.strip()
            piece = ""
        if len(sentence) > MAX_PASSAGE:
            yield from textwrap.wrap(sentence.strip(), MAX_PASSAGE)
        else:
            piece += sentence
    if piece:
        yield piece.strip()
