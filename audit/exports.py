"""Taking entries out of the log: as an evidence bundle, or as plain JSON Lines."""

from collections.abc import Callable, Collection, Iterator
from uuid import UUID

from django.db import transaction
from django.db.models import Case, When

from audit import bundles, failures, format, keys, list_bundles, log, sealing, tree
from audit.checkpoints import Invalid, encode
from audit.models import Entry, Leaf
from audit.rows import paged_stored
from audit.verification import standing

# Legal in a JSON string, but some readers split lines at them.
LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def evidence_bundle(stream_id: UUID, page: Callable[[], bytes], actor: str = log.SYSTEM) -> bytes:
    """Log the export, seal it, and return the bundle. Call it outside any transaction.

    `page` renders the stream as HTML. Raises Alarm, or Invalid if the stream does not verify.
    """
    for fault in standing(stream_id).in_chain:
        raise Invalid(f"{fault}.")
    with transaction.atomic():
        seq = log.lock(stream_id).length + 1
        html = page()
        log.record(stream_id, format.EXPORTED, {"page": bundles.page_hash(html)}, actor)
        # Read under the lock, so that an erasure falls wholly before the export or after it.
        entries = Entry.objects.filter(stream=stream_id).order_by("seq")
        columns = entries.values_list("header", "body__salt", "body__content")
        items = [_item(*row) for row in columns]
    published = sealing.seal().checkpoint
    leaf = Leaf.objects.filter(entry__stream=stream_id, entry__seq=seq).get()
    bundle = bundles.write(html, items, str(tree.prove(leaf.index, published)))
    try:
        bundles.verify(bundle, *(signer.key for signer in keys.signers()))
    except Invalid as error:
        failures.remember(f"The bundle of {stream_id} does not verify. {error}")
        raise
    return bundle


def chains_of(
    stream_ids: Collection[UUID], kinds: Collection[str]
) -> dict[UUID, list[bundles.Item]]:
    """Every header of these streams, with the content of only these kinds of entry.

    It is one query, so that an erasure falls wholly before it or after it.
    """
    salt, content = (
        Case(When(kind__in=kinds, then=column)) for column in ("body__salt", "body__content")
    )
    entries = Entry.objects.filter(stream__in=stream_ids).order_by("stream_id", "seq")
    chains: dict[UUID, list[bundles.Item]] = {}
    for stream, *columns in entries.values_list("stream", "header", salt, content):
        chains.setdefault(stream, []).append(_item(*columns))
    return chains


def _item(header: str, salt: object, content: str | None) -> bundles.Item:
    return bundles.Item(str(header), encode(tree.as_bytes(salt)) if salt else None, content)


def list_bundle(
    page: bytes,
    listing: list_bundles.Listing,
    stream_id: UUID,
    about: dict[str, object],
    actor: str,
) -> bytes:
    """Log the export in this stream, seal it, and return the bundle. Raises Alarm or Invalid.

    Call it outside any transaction.
    """
    content = {**about, "sha256": list_bundles.digest(page, listing)}
    with transaction.atomic():
        entry = Entry.objects.filter(stream=stream_id, seq=log.lock(stream_id).length + 1)
        log.record(stream_id, list_bundles.EXPORTED, content, actor)
    export = _item(*entry.values_list("header", "body__salt", "body__content").get())
    published, proofs = sealing.seal().checkpoint, []
    for last in (export, *(chain[-1] for chain in listing.chains)):
        stream, fields = bundles.read_header(last, 1)
        if not (leaf := Leaf.objects.filter(stream=stream, seq=fields["seq"]).first()):
            raise Invalid(f"Conversation {stream}, entry {fields['seq']}: it is not sealed.")
        proofs.append(str(tree.prove(leaf.index, published)))
    return list_bundles.write(page, listing, export, proofs)


def json_lines(stream_id: UUID) -> Iterator[str]:
    """Yield a line for each entry. Nothing is verified, so a damaged log can be exported too."""
    for entry in paged_stored(Entry.objects.filter(stream=stream_id)):
        line = {
            "v": format.VERSION,
            "conversation": str(stream_id),
            "seq": entry.seq,
            "at": format.timestamp(entry.at),
            "kind": entry.kind,
            "actor": entry.actor,
            "erased": entry.text is None,
            "content": entry.text if entry.content is None else entry.content,
        }
        yield format.encode_content(line).translate(LINE_BREAKS) + "\n"
