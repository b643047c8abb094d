from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from support_agent.operations import keys


class Command(BaseCommand):
    help = "Print this host's secret keys, as SUPPORT_AGENT_KEYS takes them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--adopt",
            action="store_true",
            help="the old keys are lost: go on with these, though the old log will not verify",
        )

    def handle(self, *args: Any, adopt: bool, **options: Any) -> None:
        if adopt:
            keys.enrol(replace=True)
            self.stdout.write("The database now expects this host's keys.")
        else:
            self.stdout.write(keys.as_setting(settings.KEYS))
