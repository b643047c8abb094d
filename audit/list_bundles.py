"""The bundle of a list: a readable page, the list as CSV, and the chains that its rows come from.

A chain has every header, so that no entry can be left out, but only the contents that the rows
need. The export's own entry holds one hash of the page, the list and the chains.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from audit import bundles, format, merkle
from audit.bundles import Item
from audit.chains import parse_object
from audit.checkpoints import Checkpoint, Invalid, Proof, VerifierKey, decode

FORMAT = "support-agent/list@v1"
EXPORTED = "log.list_exported"
MALFORMED = "The bundle has no list, no chains or no proofs."


@dataclass(frozen=True)
class Listing:
    # What the rows are, such as "refunds".
    name: str
    csv: str
    chains: list[list[Item]]
    # For a sample, the ids that it was drawn from.
    population: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Verified:
    listing: Listing
    exported_at: str
    checkpoint: Checkpoint


def is_one(bundle: bytes) -> bool:
    return bundles.START + f'{{\n "format": "{FORMAT}"'.encode() in bundle


def digest(page: bytes, listing: Listing) -> str:
    return hashlib.sha256(page + format.encode_content(asdict(listing)).encode()).hexdigest()


def write(page: bytes, listing: Listing, export: Item, proofs: Sequence[str]) -> bytes:
    """`proofs` has one for the export's entry, and then one for each chain's last entry."""
    evidence = {"listing": asdict(listing), "export": asdict(export), "proofs": proofs}
    return bundles.join(page, {"format": FORMAT, **evidence})


def verify(bundle: bytes, *keys: VerifierKey) -> Verified:
    """Check that it is all as it was sealed. The caller holds the rows against the entries.

    Raises Invalid at the first fault.
    """
    page, listing, export, texts = _read(bundle)
    proofs = [Proof.parse(text, keys) for text in texts]
    signed = proofs[0].checkpoint
    for chain in listing.chains:
        bundles.follow_chain(chain)
    for item, proof in zip((export, *(c[-1] for c in listing.chains)), proofs, strict=True):
        leaf = format.leaf_hash(item.header)
        included = merkle.includes(signed.size, signed.root, proof.index, leaf, proof.hashes)
        if not included or proof.checkpoint != signed:
            stream = bundles.read_header(item, 1)[0]
            raise Invalid(f"Conversation {stream}: its proof does not lead to the checkpoint.")
    header, content = bundles.read_header(export, 1)[1], export.content or ""
    salt = decode(export.salt or "", "The export's salt")
    if header["kind"] != EXPORTED or header["body"] != format.commitment(salt, content):
        raise Invalid("The export's own entry was changed.")
    if (parse_object(content) or {}).get("sha256") != digest(page, listing):
        raise Invalid("The page, the list or the chains were changed after the export.")
    return Verified(listing, header["at"], signed)


def _read(bundle: bytes) -> tuple[bytes, Listing, Item, list[str]]:
    page, evidence = bundles.split(bundle)
    if evidence.get("format") != FORMAT:
        raise Invalid(f"This is not the bundle of a list, in the format {FORMAT}.")
    listing, proofs = _listing(evidence.get("listing")), evidence.get("proofs")
    if not (isinstance(proofs, list) and _are_text(proofs)):
        raise Invalid(MALFORMED)
    if len(proofs) != len(listing.chains) + 1:
        raise Invalid("The bundle does not have one proof for each chain.")
    export = bundles.read_item(evidence.get("export"), 1)
    # Require the exact bytes: with a duplicate JSON key, another parser could read unchecked data.
    if write(page, listing, export, proofs) != bundle:
        raise Invalid("The bundle's evidence was rewritten after the export.")
    return page, listing, export, proofs


def _listing(value: Any) -> Listing:
    match value:
        case {"name": str(name), "csv": str(csv), "chains": list(chains), "population": list(ids)}:
            if _are_text(ids) and all(chain and isinstance(chain, list) for chain in chains):
                items = [[bundles.read_item(e, n) for n, e in enumerate(c, 1)] for c in chains]
                return Listing(name, csv, items, ids)
    raise Invalid(MALFORMED)


def _are_text(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values)
