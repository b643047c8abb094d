"""Storing checkpoints outside the database. Files are never changed, and only thinning deletes any.

A file's name holds its size and root, so one listing gives a thousand checkpoints, and two that
disagree can never replace each other. Folders nest, so that the newest is found in four listings.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, storages

from audit import keys
from audit.checkpoints import MAX_NOTE, Checkpoint, Invalid

TOP = "v1"
FOLDER = re.compile("[0-9]{3,6}")
FILE = re.compile(r"([0-9]{12})-([0-9a-f]{64})\.txt")


class Alarm(Exception):
    """A problem with the log or its checkpoints that needs an operator."""


class StoreUnavailable(Alarm):
    """The checkpoints' store cannot be read or written."""


class Listed(NamedTuple):
    size: int
    root: bytes
    path: str


class Folder(FileSystemStorage):
    """A storage that writes atomically, since a partial file would look like a forgery."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: IO[bytes]) -> str:
        path = Path(self.path(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".") as draft:
            draft.write(content.read())
            draft.flush()
            os.fchmod(draft.fileno(), 0o644)
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
        return name


def path_of(checkpoint: Checkpoint) -> str:
    size = f"{checkpoint.size:012}"
    return (
        f"{_era_folder(checkpoint.era)}/{size[:6]}/{size[6:9]}/{size}-{checkpoint.root.hex()}.txt"
    )


def publish(checkpoint: Checkpoint) -> None:
    with _store() as store:
        store.save(path_of(checkpoint), ContentFile(checkpoint.note.encode()))


def exists(checkpoint: Checkpoint) -> bool:
    with _store() as store:
        return store.exists(path_of(checkpoint))


def is_empty() -> bool:
    return not next(_walk(TOP, 3), None)


def newest() -> Checkpoint | None:
    """The last published checkpoint, with its signature checked. Raises Alarm."""
    if not (last := next(_walk(TOP, 3, backward=True), None)):
        return None
    with _store() as store, store.open(last.path) as file:
        note = file.read(MAX_NOTE + 1).decode("utf-8", "replace")
    try:
        checkpoint = keys.open_note(note)
        if (checkpoint.size, checkpoint.root) != last[:2]:
            raise Invalid("It is not the checkpoint that its name gives.")
    except Invalid as error:
        raise Alarm(f"{last.path} in {settings.AUDIT_CHECKPOINTS}: {error}") from None
    return checkpoint


def listed(era: int) -> Iterator[Listed]:
    """List an era's checkpoints from their file names, smallest first. Raises Alarm."""
    return _walk(_era_folder(era), 2)


def local_folder() -> Path | None:
    """Where the checkpoints are, unless that is an object store. Raises Alarm."""
    with _store() as store:
        return Path(store.path("")) if isinstance(store, Folder) else None


def _era_folder(era: int) -> str:
    return f"{TOP}/{era:03}"


def _walk(path: str, depth: int, backward: bool = False) -> Iterator[Listed]:
    with _store() as store:
        try:
            folders, files = store.listdir(path)
        except FileNotFoundError:
            return
    if depth:
        for name in sorted(filter(FOLDER.fullmatch, folders), key=int, reverse=backward):
            yield from _walk(f"{path}/{name}", depth - 1, backward)
        return
    for name in sorted(files, reverse=backward):
        if match := FILE.fullmatch(name):
            yield Listed(int(match[1]), bytes.fromhex(match[2]), f"{path}/{name}")


@contextmanager
def _store() -> Iterator[Storage]:
    try:
        yield _storage(json.dumps(settings.AUDIT_STORAGE))
    # Storage backends share no base class for their errors.
    except Exception as error:
        missing = isinstance(error.__cause__, ImportError) or "Boto3" in str(error)
        cause = "Install this package with its `s3` extra" if missing else str(error).rstrip(".")
        raise StoreUnavailable(
            f"Checkpoints cannot be kept in {settings.AUDIT_CHECKPOINTS}: {cause}."
        ) from error


@cache
def _storage(configuration: str) -> Any:
    return storages.create_storage(json.loads(configuration))
