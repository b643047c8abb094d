import time
from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from rich.console import Console
from rich.table import Table

from orders.models import Order
from support_agent.access.accounts import Credentials, add_user
from support_agent.access.roles import ROLES
from support_agent.conversations import intake
from support_agent.conversations.agents import check_planner
from support_agent.conversations.locks import load_context
from support_agent.conversations.models import Conversation
from support_agent.conversations.summaries import conversation_json
from support_agent.conversations.terminal import print_turn
from support_agent.demo import storefront
from support_agent.demo.actions import ActionHistory
from support_agent.demo.articles import load_articles
from support_agent.demo.folder import is_demo_folder
from support_agent.demo.history import History
from support_agent.demo.shop import Shop
from support_agent.llm.loading import RULES
from support_agent.llm.types import Json
from support_agent.operations import web_server
from support_agent.worker import process

QUESTION = "I want to return the headphones I bought last week"
DUTIES = {
    "staff": "chats and makes requests",
    "approver": "also approves and rejects",
    "auditor": "reads the audit log",
    "admin": "everything, and the policy",
}


class Command(BaseCommand):
    help = "Make a sample shop in a folder of its own, run one refund, and serve its site."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--no-serve", action="store_true", help="stop after the refund")

    def handle(self, *args: Any, port: int, no_serve: bool, **options: Any) -> None:
        if not is_demo_folder(settings.HOME):
            raise CommandError("Start the demo as `support-agent demo`, which gives it a folder.")
        check_planner()
        self.console = Console(highlight=False, soft_wrap=True)
        with nullcontext() if no_serve else web_server.listen("127.0.0.1", port) as listener:
            with self.console.status("Making a sample shop with three weeks of history"):
                accounts, order = _set_up()
            self._introduce()
            url = f"http://127.0.0.1:{listener.getsockname()[1] if listener else port}"
            with storefront.switched_on(url), process.running_worker():
                self._run_refund(order)
                self.console.print()
                call_command("audit_seal")
                call_command("audit_verify")
                if listener:
                    self._invite(accounts, url)
                    web_server.serve(listener)

    def _introduce(self) -> None:
        self.console.print(f"A sample shop is in {settings.HOME}", markup=False)
        self.console.print("Its gateway is the [bold]sandbox[/], which moves no money.")
        if settings.MODEL == RULES:
            self.console.print("The planner is [bold]rules[/]: plain code, not an AI model.")
            self.console.print(
                "For Claude, set SUPPORT_AGENT_MODEL=anthropic and ANTHROPIC_API_KEY."
            )
        else:
            self.console.print(f"The planner is {settings.MODEL}.", markup=False)

    def _run_refund(self, order: Order) -> None:
        channel = Conversation.Channel.TERMINAL
        key = intake.start_conversation(channel, QUESTION, customer=order.customer).pk
        state = self._show_turn(key, QUESTION, None)
        if state["status"] == "answered" and not state["refunds"]:
            intake.add_message(key, "Yes please")
            self._show_turn(key, "Yes please", state)

    def _show_turn(self, key: UUID, said: str, before: Json | None) -> Json:
        self.console.print(f"\n[bold cyan]Customer U-117:[/] {said}\n")
        # The Celery worker does the turn. This thread only watches.
        while (state := conversation_json(key))["status"] in ("queued", "running"):
            time.sleep(0.1)
        print_turn(state, before)
        if (result := load_context(key).result) and result.failed:
            raise CommandError(result.reason)
        return state

    def _invite(self, accounts: dict[str, Credentials], url: str) -> None:
        table = Table("Sign in as", "Password", "Who", box=None, padding=(0, 2))
        for role, credentials in accounts.items():
            table.add_row(role, credentials.password, DUTIES[role])
        self.console.print(f"\nOpen the shop at [bold]{url}/demo[/] and chat as a customer.")
        self.console.print(f"The console is at [bold]{url}[/] (Ctrl-C stops both)\n")
        self.console.print(table)


def _set_up() -> tuple[dict[str, Credentials], Order]:
    call_command("migrate", verbosity=0)
    accounts = {role: add_user(role, role) for role in ROLES}
    shop = Shop()
    shop.load_policy()
    shop.load_products()
    load_articles()
    people = {role: credentials.user for role, credentials in accounts.items()}
    History(shop, people).make()
    ActionHistory(shop, people).make()
    return accounts, shop.add_headphones_customer()
