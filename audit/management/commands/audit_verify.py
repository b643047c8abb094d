import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import chardet
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError
from django.utils.module_loading import import_string
from rich.console import Console
from rich.progress import Progress

from audit import bundles, keys, list_bundles
from audit.checkpoints import MAX_NOTE, Checkpoint, Invalid, VerifierKey
from audit.health import health
from audit.models import Entry, Leaf
from audit.verification import Verification, restores

PROGRESS_SECONDS = 5


class Command(BaseCommand):
    help = "Check the whole audit log, or one evidence bundle with no database."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--bundle", metavar="FILE", help="an exported evidence file")
        parser.add_argument("--key", help="with --bundle: the key that audit_key prints")
        parser.add_argument(
            "--csv", metavar="FILE", help="with a list's bundle: a copy of the list"
        )
        parser.add_argument(
            "--checkpoint", metavar="FILE", help="also hold the log to this copy of a checkpoint"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        bundle, key, held = options["bundle"], options["key"], options["checkpoint"]
        if options["csv"] is not None and bundle is None:
            raise CommandError("--csv goes with --bundle and --key.")
        if bundle is None and key is None:
            self._verify_log(None if held is None else _checkpoint(held))
        elif bundle is None or key is None or held is not None:
            raise CommandError("--bundle and --key go together, and without --checkpoint.")
        else:
            self._verify_bundle(_read(bundle, bundles.MAX_BYTES), key, options["csv"])

    def _verify_bundle(self, bundle: bytes, key: str, csv_path: str | None) -> None:
        try:
            if list_bundles.is_one(bundle) or csv_path is not None:
                checkpoint = self._verify_list(bundle, VerifierKey.parse(key), csv_path)
            else:
                checkpoint = self._verify_conversation(bundle, VerifierKey.parse(key))
        except Invalid as error:
            raise CommandError(f"The bundle does not verify. {error}") from None
        if checkpoint.era > 1:
            self.stdout.write("This log has been restored from a backup. Ask what was lost.")

    def _verify_list(self, bundle: bytes, key: VerifierKey, csv_path: str | None) -> Checkpoint:
        found = list_bundles.verify(bundle, key)
        summary = import_string(settings.AUDIT_LIST_CHECK)(found.listing)
        self.stdout.write(
            f"The bundle verifies: {summary}\nExported at {found.exported_at}. "
            f"Checkpoint: {found.checkpoint.size:,} entries of {found.checkpoint.origin}."
        )
        if csv_path is not None:
            if _read(csv_path, bundles.MAX_BYTES) != found.listing.csv.encode():
                raise CommandError(
                    f"{csv_path} is not the bundle's list, byte for byte. It was changed, saved "
                    "again by a spreadsheet, or exported at another time."
                )
            self.stdout.write(f"{csv_path} is the bundle's list.")
        return found.checkpoint

    def _verify_conversation(self, bundle: bytes, key: VerifierKey) -> Checkpoint:
        found = bundles.verify(bundle, key)
        self.stdout.write(
            f"The bundle verifies: conversation {found.stream}, complete as of {found.exported_at}."
            f"\nEntries: {found.entries:,}, of which erased: {found.erased:,}. "
            f"Checkpoint: {found.checkpoint.size:,} entries of {found.checkpoint.origin}."
        )
        return found.checkpoint

    def _verify_log(self, held: Checkpoint | None) -> None:
        with self._progress(Entry.objects.count() + Leaf.objects.count()) as advance:
            check = Verification(advance, held)
            check.run(lambda fault: self.stderr.write(str(fault)))
        try:
            check.save_result()
        except DatabaseError:
            self.stderr.write("The result could not be stored for the status page.")
        if count := check.fault_count:
            raise CommandError(f"The audit log does not verify. Faults found: {count:,}.")
        self.stdout.write(
            f"The audit log verifies: {check.entries:,} entries in {check.streams:,} chains, "
            f"with a checkpoint of {check.checkpoint.size:,}."
        )
        for restore in restores():
            self.stdout.write(
                f"A backup was restored on {restore['at']:%Y-%m-%d}. "
                f"Sealed entries lost: {restore['lost']:,}. Reason: {restore.get('reason')}"
            )
        if (now := health()).unsealed:
            late = " Is a worker running? Seal them with audit_seal." if now.lagging else ""
            self.stdout.write(
                f"Entries not yet sealed: {now.unsealed:,}, "
                f"the oldest for {now.lag_seconds:,.0f} s.{late}"
            )

    @contextmanager
    def _progress(self, total: int) -> Iterator[Callable[[int], None]]:
        """Show a progress bar on a terminal, and otherwise print a line every few seconds."""
        if sys.stderr.isatty():
            with Progress(console=Console(stderr=True), transient=True) as bar:
                task = bar.add_task("Verifying", total=total)
                yield lambda steps: bar.advance(task, steps)
            return
        done, shown = 0, monotonic()

        def advance(steps: int) -> None:
            nonlocal done, shown
            done += steps
            if monotonic() - shown >= PROGRESS_SECONDS:
                shown = monotonic()
                self.stderr.write(f"Verifying: {done / max(total, done, 1):.0%}", str)

        yield advance


def _checkpoint(path: str) -> Checkpoint:
    data = _read(path, MAX_NOTE)
    encoding = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    note = data.decode(encoding or "utf-8", "replace")
    try:
        # Mail and editors change whitespace. Undoing that is safe: the signature is checked.
        return keys.open_note("".join(f"{line.strip()}\n" for line in note.strip().splitlines()))
    except Invalid as error:
        raise CommandError(f"{path}: {error}") from None


def _read(path: str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
