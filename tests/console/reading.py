"""Reading a page as a person does: its words, its tables and its links."""

import csv
import html
import io
import re
from decimal import Decimal

from support_agent.console.figures import Figures
from tests.support.shop import later


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def links(markup):
    """Each link's address and its markup."""
    found = re.finditer(r'<a\b[^>]*href="([^"]+)".*?</a>', markup, re.DOTALL)
    return [(html.unescape(link[1]), link[0]) for link in found]


def link_to(markup, label):
    return next(address for address, link in links(markup) if label in words(link))


def table(markup, heading=""):
    """The first table after `heading`, as a dictionary for each row."""
    start = markup.index(f"<h2>{heading}") if heading else 0
    head, body = re.search(r"<thead>(.*?)<tbody>(.*?)</tbody>", markup[start:], re.DOTALL).groups()
    titles = [words(title) for title in re.findall(r"<th\b.*?</th>", head, re.DOTALL)]
    rows = [re.findall(r"<td\b.*?</td>", row, re.DOTALL) for row in body.split("</tr>")]
    return [
        dict(zip(titles, map(words, row), strict=True)) for row in rows if len(row) == len(titles)
    ]


def terms(markup):
    """The terms of the page's description lists, with their values."""
    pairs = re.findall(r"(<dt\b.*?</dt>)\s*(<dd\b.*?</dd>)", markup, re.DOTALL)
    return {words(term): words(value) for term, value in pairs}


def number(text):
    """The first number in the text."""
    return Decimal(re.search(r"\d[\d,]*(\.\d+)?", text)[0].replace(",", ""))


def csv_rows(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))


def resolved_later():
    """The overview's figure once the three days in which a customer may come back are over."""
    with later(days=3, minutes=1):
        return Figures(7).resolved
