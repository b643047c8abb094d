import os
import socket
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from support_agent import readiness, working
from support_agent.celery import app
from support_agent.periodic import periodic_jobs


class Command(BaseCommand):
    help = "Run a Celery worker and the periodic jobs. Several may run at once."

    def handle(self, *args: Any, **options: Any) -> None:
        readiness.check_ready()
        if settings.EMBEDDED:
            self.stderr.write("CELERY_BROKER_URL is not set, so work is found by polling.")
        celery: Any = app
        name = f"{os.getpid()}@{socket.gethostname()}"
        worker = celery.Worker(
            **working.worker_options(), hostname=name, quiet=True, redirect_stdouts=False
        )
        self.stdout.write(f"Working with the planner {settings.MODEL}.")
        self.stdout.flush()
        with periodic_jobs():
            worker.start()
