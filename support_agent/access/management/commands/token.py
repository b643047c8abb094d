import json
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandError

from support_agent.access import accounts
from support_agent.access.models import Token
from support_agent.access.roles import ROLES
from support_agent.lib.commands import ValidatingCommand


class Command(ValidatingCommand):
    help = "Add, list, rotate or revoke API tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        adding = actions.add_parser("add", help="give a user one more token, shown once")
        adding.add_argument("name")
        adding.add_argument("--role", required=True, choices=list(ROLES))
        adding.add_argument("--json", action="store_true")
        actions.add_parser("list", help="show the tokens that are not revoked")
        rotating = actions.add_parser("rotate", help="end a token now, and show its replacement")
        rotating.add_argument("id", type=int)
        rotating.add_argument("--json", action="store_true")
        actions.add_parser("revoke", help="end a token now").add_argument("id", type=int)

    def handle(self, *args: Any, **options: Any) -> None:
        match options["action"]:
            case "add":
                self._add(options["name"], options["role"], options["json"])
            case "list":
                for live in Token.objects.filter(revoked_at=None).order_by("pk"):
                    self.stdout.write(f"{live.pk:>4}  {live}  {live.role:<8}  {live.user}")
            case "rotate":
                self._show(*accounts.rotate(_find(options["id"])), options["json"])
            case "revoke":
                token = _find(options["id"])
                accounts.revoke(token)
                self.stdout.write(f"Token {token.pk} is revoked.")

    def _add(self, name: str, role: str, as_json: bool) -> None:
        if not (user := User.objects.filter(username=name).first()):
            raise CommandError(f"There is no user {name!r}. `add_user` makes one.")
        self._show(*accounts.add_token(user, role), as_json)

    def _show(self, token: Token, secret: str, as_json: bool) -> None:
        shown = f"Token {token.pk}, shown only once: {secret}"
        self.stdout.write(json.dumps({"id": token.pk, "token": secret}) if as_json else shown)


def _find(key: int) -> Token:
    if not (token := Token.objects.filter(pk=key).first()):
        raise CommandError("There is no such token. `token list` shows the ids.")
    return token
