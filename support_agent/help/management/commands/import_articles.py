import json
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from orders.errors import InvalidRequest
from support_agent.help.importing import import_path


class Command(BaseCommand):
    help = "Create or update help articles from Markdown or HTML. It is safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a file, or a folder of them")
        parser.add_argument("--json", action="store_true", help="print the report as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            report = import_path(Path(options["path"]))
        except OSError as error:
            raise CommandError(f"Cannot read {options['path']}: {error.strerror}.") from None
        except InvalidRequest as error:
            raise CommandError(str(error)) from None
        if options["json"]:
            self.stdout.write(json.dumps(asdict(report)))
        else:
            for problem in report.errors:
                self.stderr.write(f"{problem['file']}: {problem['message']}")
            if skipped := report.skipped:
                self.stderr.write(f"Not Markdown or HTML: {len(skipped)}, such as {skipped[0]}.")
            self.stdout.write(str(report))
        if report.refused:
            raise CommandError(f"Files refused: {report.refused}.")
