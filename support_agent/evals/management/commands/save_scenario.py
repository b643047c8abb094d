from argparse import ArgumentParser
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management.base import BaseCommand, CommandError

from orders.errors import ShopError
from support_agent.conversations.models import Conversation
from support_agent.evals.capture import scenario_of


class Command(BaseCommand):
    help = "Save a conversation as a scenario, with personal details replaced."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("conversation", type=UUID)
        parser.add_argument("--out", type=Path, required=True, metavar="FILE")

    def handle(self, *args: Any, conversation: UUID, out: Path, **options: Any) -> None:
        if not (found := Conversation.objects.filter(pk=conversation).first()):
            raise CommandError(f"There is no conversation {conversation}.")
        try:
            text = scenario_of(found, out.stem)
            with out.open("x", encoding="utf-8") as file:
                file.write(text)
        except ShopError as error:
            raise CommandError(str(error)) from None
        except OSError as error:
            raise CommandError(f"Cannot write {out}: {error.strerror}.") from None
        self.stdout.write(
            f"Wrote {out}. It expects what the agent did, so correct that if it was wrong. Read "
            "its messages before you share it: free text can hold details that no pattern finds."
        )
