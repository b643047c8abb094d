from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from audit import keys


class Command(BaseCommand):
    help = "Print the public key that verifies checkpoints and evidence bundles."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--all", action="store_true", help="earlier keys too, oldest first")

    def handle(self, *args: Any, **options: Any) -> None:
        for signer in keys.signers()[0 if options["all"] else -1 :]:
            self.stdout.write(str(signer.key))
