"""An uploaded file of orders or products: stored, previewed, confirmed, imported and deleted."""

import io
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import IO, Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from audit import log
from orders.errors import Conflict, InvalidRequest
from orders.importing.files import Report, import_orders
from orders.importing.options import NeedsOption, Options
from orders.importing.products import import_products
from orders.importing.tables import printable
from orders.work import Queue, due_now
from support_agent.console.models import Upload, UploadPart

Status = Upload.Status

STREAM = "imports"
PART_BYTES = 262_144
REPORT_VERSION = 1
IMPORTERS: dict[str, Callable[..., Report]] = {
    Upload.Kind.ORDERS: import_orders,
    Upload.Kind.PRODUCTS: import_products,
}
PREVIEW_KEPT = timedelta(days=1)
REPORT_KEPT = timedelta(days=30)


def store(
    name: str, file: IO[bytes], options: Options, *, by: User, kind: str = Upload.Kind.ORDERS
) -> Upload:
    size = file.seek(0, io.SEEK_END)
    if size > settings.MAX_UPLOAD_BYTES:
        raise InvalidRequest(f"A file may have at most {settings.MAX_UPLOAD_BYTES:,} bytes.")
    file.seek(0)
    with transaction.atomic():
        upload = Upload.objects.create(
            name=printable(name)[:255], kind=kind, size=size, by=by, options=asdict(options)
        )
        for number, content in enumerate(iter(partial(file.read, PART_BYTES), b"")):
            UploadPart.objects.create(upload=upload, number=number, content=content)
    return upload


def check_again(key: int, options: Options) -> None:
    waiting = Upload.objects.filter(pk=key, status__in=Upload.WAITING)
    if not waiting.update(**_afresh(Status.CHECKING), options=asdict(options)):
        raise Conflict("This file is no longer waiting.")


@transaction.atomic
def confirm(key: int, previewed: str = "", *, by: User | None = None) -> None:
    """`previewed` is the number of the preview that the person saw."""
    stream = log.lock(log.system_stream(STREAM)).pk
    ready = Upload.objects.filter(pk=key, status=Status.READY)
    if previewed.isdecimal():
        ready = ready.filter(preview_number=int(previewed[:9]))
    if not ready.update(**_afresh(Status.IMPORTING)):
        raise Conflict("That preview is out of date. This is how the file stands now.")
    # The file's name is left out, since it could be a customer's.
    content = {"upload": key, "kind": Upload.objects.values_list("kind", flat=True).get(pk=key)}
    log.record(stream, "import.confirmed", content, log.actor_of(by.pk if by else None))


def _afresh(status: Status) -> dict[str, Any]:
    blank = {"report": None, "problem": "", "needs": "", "percent": 0}
    return {**blank, "status": status, **due_now()}


def report_of(upload: Upload) -> Report | None:
    if not upload.report:
        return None
    return Report(**{key: value for key, value in upload.report.items() if key != "version"})


def delete_old() -> None:
    now = timezone.now()
    abandoned = Q(status__in=Upload.WAITING, created_at__lt=now - PREVIEW_KEPT)
    Upload.objects.filter(abandoned | Q(due_at=None, created_at__lt=now - REPORT_KEPT)).delete()


def _read(upload: Upload) -> None:
    """Preview the file or import it, going on from where an earlier worker stopped."""
    previewing = upload.status == Status.CHECKING
    try:
        with tempfile.TemporaryFile() as file:
            # A query for each part, so that only one is in memory at a time.
            for key in upload.parts.order_by("number").values_list("pk", flat=True):
                file.writelines(upload.parts.filter(pk=key).values_list("content", flat=True))
            # If the upload was discarded meanwhile, the copy is incomplete and this raises.
            upload.renew()
            report = IMPORTERS[upload.kind](
                file,
                Options(**upload.options),
                dry_run=previewing,
                resume=report_of(upload),
                progress=partial(_save_progress, upload),
            )
    except NeedsOption as error:
        upload.finish(status=Status.UNCLEAR, problem=error.doubt, needs=error.option)
    except InvalidRequest as error:
        _fail(upload, printable(str(error)))
    else:
        stored = _stored(upload, report)
        if previewing:
            number = upload.preview_number + 1
            upload.finish(status=Status.READY, report=stored, preview_number=number)
        else:
            _finish_and_delete_file(upload, status=Status.DONE, report=stored)


def _give_up(upload: Upload) -> None:
    _fail(upload, "Reading it failed again and again. The server's log has why.")


QUEUE = Queue(Upload.objects.all(), _read, give_up=_give_up)


def _save_progress(upload: Upload, report: Report, share: float) -> None:
    if report.orders == (report_of(upload) or Report()).orders:
        # Still passing over the orders that an earlier worker saved.
        upload.renew()
    else:
        percent = min(int(100 * share), 99)
        upload.renew(crashes=0, percent=percent, report=_stored(upload, report))


def _stored(upload: Upload, report: Report) -> dict[str, Any]:
    sample = report.sample if upload.status == Status.CHECKING else []
    return {"version": REPORT_VERSION, **vars(report), "sample": sample}


def _fail(upload: Upload, problem: str) -> None:
    # Half a preview would pass for orders that were saved.
    report = {"report": None} if upload.status == Status.CHECKING else {}
    _finish_and_delete_file(upload, status=Status.FAILED, problem=problem, **report)


@transaction.atomic
def _finish_and_delete_file(upload: Upload, **fields: Any) -> None:
    upload.finish(**fields)
    upload.parts.all().delete()
