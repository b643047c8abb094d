import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from orders import money, policies
from orders.backtest import Backtest, backtest
from orders.errors import ShopError
from orders.policy.checks import check_rules
from orders.policy.format import MAX_BYTES, Policy, parse_policy
from orders.policy.wording import changes
from orders.shop_words import ShopWords
from orders.text_files import decode_file


class Command(BaseCommand):
    help = "Activate, print or try a refund policy."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        load = actions.add_parser("load", help="activate a policy file")
        actions.add_parser("show", help="print the active policy")
        actions.add_parser("example", help="print a commented policy to start from")
        trial = actions.add_parser("backtest", help="decide past requests again; changes nothing")
        check = actions.add_parser("check", help="say what a file changes, and what looks wrong")
        for action in (load, trial, check):
            action.add_argument("file")
            action.add_argument("--encoding", metavar="NAME", help="such as cp1250")
        trial.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            match options["action"]:
                case "load":
                    source = _read(options["file"], options["encoding"])
                    self._warn(parse_policy(source))
                    version = policies.activate(source)
                    self.stdout.write(f"Policy version {version.number} is active.")
                case "show":
                    self._show()
                case "example":
                    self.stdout.write(policies.starter())
                case "check":
                    self._check(parse_policy(_read(options["file"], options["encoding"])))
                case "backtest":
                    policy = parse_policy(_read(options["file"], options["encoding"]))
                    report = {**_report(backtest(policy)), "warnings": self._warn(policy)}
                    self.stdout.write(json.dumps(report) if options["json"] else _in_words(report))
        except ShopError as error:
            raise CommandError(f"{error} The active policy is unchanged.") from None

    def _warn(self, policy: Policy) -> list[str]:
        found = [str(warning) for warning in check_rules(policy, ShopWords())]
        for warning in found:
            self.stderr.write(f"Warning: {warning}")
        return found

    def _check(self, policy: Policy) -> None:
        for change in changes(policies.active_policy()[1], policy, ShopWords()):
            self.stdout.write(str(change))
        if self._warn(policy):
            raise CommandError("The policy can be loaded, but see the warnings above.")
        self.stdout.write("The policy is valid.")

    def _show(self) -> None:
        if policies.is_altered():
            raise CommandError(f"{policies.ALTERED}. Run: support-agent audit_verify")
        if version := policies.active_version():
            self.stdout.write(f"# Version {version.number}\n{version.source}")
        else:
            self.stdout.write("# No policy is loaded, so every refund waits for a person.")


def _read(name: str, encoding: str | None) -> str:
    try:
        with Path(name).open("rb") as file:
            source = decode_file(file.read(4 * MAX_BYTES), name, encoding)
    except OSError as error:
        raise CommandError(f"Cannot read {name}: {error.strerror}.") from None
    except LookupError:
        raise CommandError("--encoding must be a name such as utf-8 or cp1252.") from None
    except UnicodeError:
        raise CommandError(f"{name} cannot be read as text. Save it as UTF-8.") from None
    if not source.strip():
        raise CommandError(f"{name} is empty. The active policy is unchanged.")
    return source


def _report(result: Backtest) -> dict[str, Any]:
    return {
        "requests": result.requests,
        "changed": result.changed,
        "changes": [
            {
                "at": change.at.isoformat(timespec="seconds"),
                "conversation": str(change.stream),
                "currency": change.currency,
                "was": change.was,
                "was_amount": money.plain(change.was_amount, change.currency),
                "now": change.now,
                "now_amount": money.plain(change.now_amount, change.currency),
                "reasons": change.reasons,
            }
            for change in result.changes
        ],
        "shifts": {
            currency: {outcome: money.plain(n, currency) for outcome, n in shift.items()}
            for currency, shift in result.shifts.items()
        },
    }


def _in_words(report: dict[str, Any]) -> str:
    lines = [f"{report['changed']} of {report['requests']} past requests would end differently."]
    for change in report["changes"]:
        lines.append(
            "{at}  {conversation}\n  {was} {was_amount} -> {now} {now_amount} {currency}: ".format(
                **change
            )
            + " ".join(change["reasons"])
        )
    for currency, shift in report["shifts"].items():
        signed = (f"{name} {n if n[0] == '-' else '+' + n}" for name, n in shift.items())
        lines.append(f"{currency}: {', '.join(signed)}")
    return "\n".join(lines)
