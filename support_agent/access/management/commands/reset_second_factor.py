from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandError

from support_agent.access import rights
from support_agent.lib.commands import ValidatingCommand


class Command(ValidatingCommand):
    help = "Remove someone's second factor and recovery codes, and sign them out everywhere."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        if not (user := User.objects.filter(username=name).first()):
            raise CommandError(f"There is no user {name!r}.")
        rights.reset_second_factor(user)
        self.stdout.write(f"{name} can now sign in without a code, and set up a new second factor.")
