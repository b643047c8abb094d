"""The evidence bundle: a readable web page, followed by its log entries and their proof.

The last entry holds the page's hash, so the words that a reader sees are signed with the rest.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from audit import format, merkle
from audit.chains import Chain, parse_object
from audit.checkpoints import Checkpoint, Invalid, Proof, VerifierKey, decode

FORMAT = "support-agent/evidence@v1"
MAX_BYTES = 200_000_000
START = b'<script type="application/json" id="evidence">\n'
END = b"\n</script>\n"
HEADER_TYPES = {"conversation": str, "seq": int, "kind": str, "at": str, "body": str}


@dataclass(frozen=True)
class Item:
    header: str
    # Base64. Both are None once the entry is erased.
    salt: str | None
    content: str | None


@dataclass(frozen=True)
class Verified:
    stream: UUID
    entries: int
    erased: int
    exported_at: str
    checkpoint: Checkpoint


def page_hash(page: bytes) -> str:
    return hashlib.sha256(page).hexdigest()


def write(page: bytes, items: Sequence[Item], proof: str) -> bytes:
    entries = [asdict(item) for item in items]
    return join(page, {"format": FORMAT, "entries": entries, "proof": proof})


def join(page: bytes, evidence: dict[str, Any]) -> bytes:
    # With no "<" in it, nothing that was logged can end the element.
    return page + START + json.dumps(evidence, indent=1).replace("<", r"\u003c").encode() + END


def verify(bundle: bytes, *keys: VerifierKey) -> Verified:
    """Check a bundle against public keys. Raises Invalid at the first fault."""
    page, items, proof_text = _read(bundle)
    proof = Proof.parse(proof_text, keys)
    chain, headers = follow_chain(items)
    for fault in chain.end():
        raise Invalid(f"{fault}.")
    stream, last = chain.stream, headers[-1]
    signed, leaf = proof.checkpoint, format.leaf_hash(items[-1].header)
    if last["kind"] != format.EXPORTED:
        raise Invalid("The last entry is not the export itself, so later ones may be missing.")
    if not merkle.includes(signed.size, signed.root, proof.index, leaf, proof.hashes):
        raise Invalid("The proof does not lead from these entries to the signed checkpoint.")
    if (parse_object(items[-1].content or "") or {}).get("page") != page_hash(page):
        raise Invalid("The transcript was changed after the export.")
    erased = sum(item.content is None for item in items)
    return Verified(stream, len(items), erased, last["at"], signed)


def split(bundle: bytes) -> tuple[bytes, dict[str, Any]]:
    """A bundle's page and its evidence, neither of them checked. Raises Invalid."""
    if len(bundle) > MAX_BYTES:
        raise Invalid(f"A bundle may have at most {MAX_BYTES:,} bytes.")
    page, found, rest = bundle.partition(START)
    if not found and START.strip() in bundle.replace(b"\x00", b""):
        raise Invalid("The file was saved with other line ends or encoding. Ask for the original.")
    if not found:
        raise Invalid("This is not an evidence bundle, or it is cut short.")
    if not rest.endswith(END):
        raise Invalid("The bundle is cut short, or something was added at its end.")
    evidence = parse_object(rest.removesuffix(END).decode("ascii", "replace"))
    if evidence is None:
        raise Invalid("The bundle's evidence is not valid JSON.")
    return page, evidence


def _read(bundle: bytes) -> tuple[bytes, list[Item], str]:
    page, evidence = split(bundle)
    if evidence.get("format") != FORMAT:
        raise Invalid(f"The bundle is not in the format {FORMAT}. A newer version may read it.")
    entries, proof = evidence.get("entries"), evidence.get("proof")
    if not (entries and isinstance(entries, list) and isinstance(proof, str)):
        raise Invalid("The bundle has no entries, or no proof.")
    items = [read_item(entry, position) for position, entry in enumerate(entries, 1)]
    # Require the exact bytes: with a duplicate JSON key, another parser could read unchecked data.
    if write(page, items, proof) != bundle:
        raise Invalid("The bundle's evidence was rewritten after the export.")
    return page, items, proof


def read_item(entry: Any, position: int) -> Item:
    match entry:
        case {"header": str(header), "salt": None, "content": None} if _is_utf8(header):
            return Item(header, None, None)
        case {"header": str(header), "salt": str(salt), "content": str(content)}:
            # HMAC pads its key with zeros, so a longer salt could pass for the real one.
            whole = len(decode(salt, f"The salt of entry {position}")) == format.SALT_BYTES
            if whole and _is_utf8(header + content):
                return Item(header, salt, content)
    raise Invalid(f"Entry {position} is malformed.")


def _is_utf8(text: str) -> bool:
    return text.encode("utf-8", "replace").decode() == text


def follow_chain(items: Sequence[Item]) -> tuple[Chain, list[dict[str, Any]]]:
    """Check the links and contents, and parse the headers. Raises Invalid.

    The chain's `end` then lists the entries that have no content and were not erased.
    """
    chain, headers = Chain(read_header(items[0], 1)[0]), []
    for position, item in enumerate(items, 1):
        stream, fields = read_header(item, position)
        if stream != chain.stream:
            raise Invalid(f"Entry {position} belongs to another conversation than the first.")
        salt = decode(item.salt, "A salt") if item.salt else None
        for fault in chain.follow(item.header, fields, salt, item.content):
            raise Invalid(f"{fault}.")
        headers.append(fields)
    return chain, headers


def read_header(item: Item, position: int) -> tuple[UUID, dict[str, Any]]:
    fields = parse_object(item.header) or {}
    erases = fields.get("erases", [])
    try:
        if (
            fields["v"] == format.VERSION
            and "prev" in fields
            and all(type(fields[name]) is kind for name, kind in HEADER_TYPES.items())
            and all(type(seq) is int for seq in erases)
        ):
            return UUID(fields["conversation"]), fields
    except (KeyError, TypeError, ValueError):
        pass
    raise Invalid(f"The header of entry {position} is malformed.")
