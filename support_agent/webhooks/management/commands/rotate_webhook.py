import json
from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.management.base import CommandError

from support_agent.lib.commands import ValidatingCommand
from support_agent.webhooks.endpoints import MAX_OVERLAP_HOURS, rotate_secret


class Command(ValidatingCommand):
    help = "Give a webhook or a subscription a new secret. The old one counts for a while longer."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--secret", help="the new secret; made up if left out")
        parser.add_argument("--overlap-hours", type=float, default=24, help="0 after a leak")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, name: str, overlap_hours: float, **options: Any) -> None:
        if not 0 <= overlap_hours <= MAX_OVERLAP_HOURS:
            raise CommandError(f"--overlap-hours must be from 0 to {MAX_OVERLAP_HOURS}.")
        secret = rotate_secret(name, timedelta(hours=overlap_hours), options["secret"]).secret
        shown = f"Secret: {secret}\nThe old one counts for {overlap_hours:g} more hours."
        self.stdout.write(json.dumps({"secret": secret}) if options["json"] else shown)
