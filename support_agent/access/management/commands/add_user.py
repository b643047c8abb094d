import json
from argparse import ArgumentParser
from typing import Any

from support_agent.access.accounts import add_user
from support_agent.access.roles import ROLES
from support_agent.lib.commands import ValidatingCommand

NO_TOKEN_YET = "none. They can make one on the API tokens page, after a second factor."


class Command(ValidatingCommand):
    help = "Add a person or a program, and show its password and API token once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", required=True, choices=list(ROLES))
        parser.add_argument("--email", default="", help="where news of refunds goes")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        made = add_user(options["name"], options["role"], email=options["email"])
        if options["json"]:
            self.stdout.write(json.dumps({"token": made.token, "password": made.password}))
        else:
            self.stdout.write(
                f"Added {made.user.username} as {options['role']}. These are shown only once.\n"
                f"Password:  {made.password}\nAPI token: {made.token or NO_TOKEN_YET}"
            )
