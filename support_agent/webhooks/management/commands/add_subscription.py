import json
from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError

from support_agent.lib.commands import ValidatingCommand
from support_agent.webhooks.addresses import HINT
from support_agent.webhooks.endpoints import add_subscription
from support_agent.webhooks.models import EventType


class Command(ValidatingCommand):
    help = "Send signed events about refunds, actions, replies and hand-offs to a URL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("url")
        parser.add_argument(
            "--type",
            action="append",
            choices=EventType.values,
            help="send only this type; may be repeated",
        )
        parser.add_argument(
            "--allow-private", action="store_true", help="allow plain http and private addresses"
        )
        parser.add_argument("--secret", help="the signing secret; made up if left out")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            secret = add_subscription(
                options["name"],
                options["url"],
                types=options["type"] or (),
                allow_private=options["allow_private"],
                secret=options["secret"],
            ).secret
        except ValidationError as error:
            flag = "To allow that, add the subscription with --allow-private."
            raise ValidationError([text.replace(HINT, flag) for text in error.messages]) from None
        self.stdout.write(
            json.dumps({"secret": secret}) if options["json"] else f"Secret: {secret}"
        )
