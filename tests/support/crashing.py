"""The product's command line, made to SIGKILL itself at one entry of the audit log.

CRASH_AT is `before` or `after` (that entry's commit), its kind, and which one of that kind.
"""

import os
import signal

import django
from django.db import transaction

from support_agent import cli


def main():
    django.setup()
    from audit import log

    moment, kind, wanted = os.environ["CRASH_AT"].split()
    append, seen = log.append, 0

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def append_and_die(stream, *records):
        nonlocal seen
        append(stream, *records)
        seen += any(record.kind == kind for record in records)
        if seen == int(wanted):
            die() if moment == "before" else transaction.on_commit(die)

    log.append = append_and_die
    cli.main()
