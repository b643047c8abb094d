from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from orders.errors import ShopError
from support_agent.privacy import erasure, personal_data


class Command(BaseCommand):
    help = "Erase a customer's personal data for good. Without --yes, only show what would go."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="the customer's id or email, or a visitor's email")
        parser.add_argument("--yes", action="store_true", help="do it; this cannot be undone")

    def handle(self, *args: Any, id: str, yes: bool, **options: Any) -> None:
        try:
            found = personal_data.preview(id)
            for what, count in found.counts().items():
                self.stdout.write(f"{count:>6}  {what}")
            if not yes:
                raise ShopError(" ".join(erasure.obstacles(found)) or "Add --yes to erase these.")
            erasure.erase_customer(id)
        except ShopError as error:
            raise CommandError(f"Nothing was erased. {error}") from None
        self.stdout.write(erasure.DONE if found.customers else "Erased.")
