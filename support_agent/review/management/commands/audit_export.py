import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management.base import BaseCommand, CommandError

from audit.checkpoints import Invalid
from audit.models import Stream
from audit.publishing import Alarm
from orders.models import Customer
from support_agent.review import downloads, hand_over
from support_agent.review.search import OUTCOMES, Search

HINTS = {
    "outcome": ", ".join(OUTCOMES),
    **dict.fromkeys(("since", "until"), "YYYY-MM-DD"),
    **dict.fromkeys(("min_amount", "max_amount"), "of a refund, such as 79.00"),
    "currency": "a code, such as USD",
    "approver": "the name of a user who approved",
    "approvers": "0, 1, or 2 for two or more",
    "automatic": "yes or no",
    "policy_version": "the number of the version that decided",
}


class Command(BaseCommand):
    help = "Write one conversation's evidence bundle, or entries as JSON Lines."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("conversation", nargs="?", help="its id, or a system stream's name")
        parser.add_argument("--out", required=True, metavar="FILE", help="- for standard output")
        parser.add_argument("--jsonl", action="store_true", help="plain entries, with no proof")
        parser.add_argument("--photos", metavar="FOLDER", help="write the pictures there too")
        parser.add_argument("--emails", metavar="FOLDER", help="write whole emails there too")
        filters = parser.add_argument_group("with --jsonl, in place of a conversation")
        for name, field in Search.base_fields.items():
            filters.add_argument(_flag(name), help=HINTS.get(name, str(field.help_text).lower()))

    def handle(self, *args: Any, conversation: str | None, out: str, **options: Any) -> None:
        filters = {name: options[name] for name in Search.base_fields if options[name] is not None}
        if conversation is not None and filters:
            raise CommandError("Give a conversation or filters, not both.")
        if conversation is None and not options["jsonl"]:
            raise CommandError("A bundle is of one conversation. Give its id, or add --jsonl.")
        if out != "-" and (Path(out).is_dir() or not Path(out).parent.is_dir()):
            raise CommandError(f"Cannot write {out}: it must be a file in a folder that exists.")
        if conversation is None:
            found = _found(filters)
            _write(out, downloads.json_lines(found, None))
            done = f"Conversations and streams written to {out}: {len(found):,}."
        elif options["jsonl"]:
            found = [_stream(conversation).id]
            _write(out, downloads.json_lines(found, None))
            done = f"Wrote {out}."
        else:
            found = [(stream := _stream(conversation)).id]
            _write(out, [_bundle(stream)])
            done = f"Wrote {out}. A browser shows it, and audit_verify --bundle checks it."
        if out != "-":
            self.stdout.write(done)
        self._add_photos(found, options["photos"])
        self._add_emails(found, filters.get("customer", "").strip(), options["emails"])

    def _add_photos(self, streams: list[UUID], folder: str | None) -> None:
        theirs, problems = hand_over.photos_in(streams), list[str]()
        if folder:
            _write_all(Path(folder), hand_over.photo_files(theirs, problems))
            if problems:
                raise CommandError("\n".join(problems))
            self.stderr.write(f"Pictures written to {folder}: {len(theirs):,}.", str)
        elif theirs:
            self.stderr.write(f"Pictures left out: {len(theirs):,}. Add --photos FOLDER for them.")

    def _add_emails(self, streams: list[UUID], customer: str, folder: str | None) -> None:
        records = list(Customer.objects.filter(shop_id=customer))
        theirs = hand_over.emails_in(streams, records, customer)
        if folder:
            _write_all(Path(folder), hand_over.email_files(theirs))
            self.stderr.write(f"Emails written to {folder}: {len(theirs):,}.", str)
        elif theirs:
            self.stderr.write(f"Emails left out: {len(theirs):,}. Add --emails FOLDER for them.")


def _write_all(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise CommandError(f"Cannot make {folder}: {error.strerror}.") from None
    for name, data in files:
        _write(str(folder / name), [data])


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _stream(text: str) -> Stream:
    try:
        found = Stream.objects.filter(id=UUID(text.strip()))
    except ValueError:
        found = Stream.objects.exclude(name="").filter(name=text.encode(errors="replace").decode())
    if not (stream := found.first()):
        raise CommandError(f"There is no conversation {text!r}.")
    return stream


def _found(filters: dict[str, str]) -> list[UUID]:
    if not filters:
        return list(Stream.objects.order_by("created_at").values_list("pk", flat=True))
    # Refuse an empty filter, or an unset shell variable would export everything.
    if empty := [name for name, value in filters.items() if not value.strip()]:
        raise CommandError(f"{_flag(empty[0])} is empty.")
    if not (form := Search(filters)).is_valid():
        raise CommandError(" ".join(f"{_flag(n)}: {e[0]}" for n, e in form.errors.items()))
    return list(form.conversations().reverse().values_list("pk", flat=True))


def _bundle(stream: Stream) -> bytes:
    try:
        return downloads.bundle(stream, None)
    except (Alarm, Invalid) as error:
        raise CommandError(f"No bundle can be made. {error}") from None


def _write(path: str, parts: Iterable[bytes]) -> None:
    try:
        if path == "-":
            sys.stdout.buffer.writelines(parts)
            return
        # Readable by its owner only, since it holds customers' messages.
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(parts)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
