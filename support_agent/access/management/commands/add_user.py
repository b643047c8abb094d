import json
from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from support_agent.access.accounts import add_user
from support_agent.access.roles import ROLES


class Command(BaseCommand):
    help = "Add a person or a program, and show its password and API token once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", required=True, choices=list(ROLES))
        parser.add_argument("--email", default="", help="where news of refunds goes")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            made = add_user(options["name"], options["role"], email=options["email"])
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        if options["json"]:
            self.stdout.write(json.dumps({"token": made.token, "password": made.password}))
        else:
            self.stdout.write(
                f"Added {made.user.username} as {options['role']}. These are shown only once.\n"
                f"Password:  {made.password}\nAPI token: {made.token}"
            )
