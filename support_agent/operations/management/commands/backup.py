from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from support_agent.operations import backups
from support_agent.operations.progress import counting


class Command(BaseCommand):
    help = "Write the database and the keys to one file. The product may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            with counting("Backing up") as progress:
                rows = backups.write(file, progress)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        except backups.Unusable as error:
            raise CommandError(str(error)) from None
        self.stdout.write(f"{rows:,} rows and the keys are in {file}. Keep it secret.")
