"""Evidence bundles and JSON Lines exports. An export is logged before its data is returned."""

import base64
import hashlib
import secrets
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.resources import files
from itertools import islice
from uuid import UUID

from django.template.loader import render_to_string
from django.utils import timezone

from audit import exports, log
from audit.models import Stream
from support_agent.access import access_log
from support_agent.conversations.sentences import Names
from support_agent.review import sign_offs
from support_agent.review.timeline import Timeline, entries_of

IDS_PER_ENTRY = 500


def bundle(stream: Stream, user_id: int | None) -> bytes:
    """Raises Alarm or Invalid if the log cannot be sealed or does not verify."""
    made = exports.evidence_bundle(stream.id, partial(_transcript, stream), log.actor_of(user_id))
    access_log.record(user_id, "exported", format="bundle", conversations=[str(stream.id)])
    return made


def json_lines(stream_ids: Iterable[UUID], user_id: int | None) -> Iterator[bytes]:
    remaining = iter(stream_ids)
    while batch := list(islice(remaining, IDS_PER_ENTRY)):
        access_log.record(user_id, "exported", format="jsonl", conversations=list(map(str, batch)))
        for stream_id in batch:
            yield from (line.encode() for line in exports.json_lines(stream_id))


def _transcript(stream: Stream) -> bytes:
    """The bundle's HTML page. It reads only this stream, so it cannot reveal another one."""
    rows = Timeline(entries_of(stream.id), Names()).rows
    review = sign_offs.REVIEWS.get(sign_offs.review_of(stream.id))
    return bundle_page("transcript", stream=stream, rows=rows, review=review)


def bundle_page(template: str, **context: object) -> bytes:
    """A page that needs no other file."""
    style = files("support_agent.review").joinpath("static/review/review.css").read_text("utf-8")
    context |= {
        "now": timezone.now(),
        "style": style,
        "style_hash": base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        # The page's hash stays in the log after an erasure. The salt stops anyone from using that
        # hash to confirm a guess at the erased text.
        "salt": secrets.token_hex(16),
    }
    return render_to_string(f"review/{template}.html", context).encode("utf-8", "backslashreplace")
