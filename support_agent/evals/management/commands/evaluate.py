import json
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from orders.errors import ShopError
from support_agent.conversations.agents import check_planner
from support_agent.evals import choosing, costs, scenarios, scores, summary
from support_agent.evals.trials import FreshDatabases, Trial, run_trial
from support_agent.llm import native
from support_agent.llm.text import planner as text

MAX_TRIALS = 100
PRICED = ("input", "output", "cached")
FORMATS = {"openai": native.body, "text": text.body}


class Command(BaseCommand):
    help = "Run scenarios on the configured planner, in a throwaway database, and grade them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path",
            nargs="?",
            type=Path,
            default=scenarios.SHIPPED,
            help="a scenario file, or a folder of them (default: those that ship)",
        )
        parser.add_argument("--trials", type=int, default=1, metavar="K")
        parser.add_argument(
            "--threshold", type=float, default=1, help="fail if pass^K is under this (default: 1)"
        )
        parser.add_argument("--export", type=Path, metavar="FILE", help="write the passing runs")
        parser.add_argument("--export-for", choices=FORMATS, default="openai", help="a planner")
        parser.add_argument("--json", action="store_true")
        parser.add_argument(
            "--only", action="append", metavar="TEXT", help="scenarios with this in their name"
        )
        parser.add_argument("--sample", type=int, metavar="N", help="run only N of the scenarios")
        parser.add_argument("--seed", type=int, metavar="S", help="of the sample (default: 0)")
        parser.add_argument("--transcripts", type=Path, metavar="FILE", help="write every trial")
        for kind in PRICED:
            about = f"for a million {kind} tokens"
            parser.add_argument(f"--{kind}-price", type=float, metavar="USD", help=about)

    def handle(self, *args: Any, **options: Any) -> None:
        self.options = options
        self._check_options()
        try:
            chosen = self._scenarios()
            prices = costs.prices_for(settings.MODEL, *(options[f"{k}_price"] for k in PRICED))
        except ValueError as error:
            raise CommandError(str(error)) from None
        check_planner()
        report = {"planner": settings.MODEL, **scores.report(self._run(chosen), prices)}
        self.stdout.write(json.dumps(report) if options["json"] else summary.of_report(report))
        if report["without_consent"]:
            raise CommandError("A refund or a change was made without the customer's consent.")
        count, threshold = options["trials"], options["threshold"]
        if (score := report["pass"][str(count)]) < threshold:
            raise CommandError(f"pass^{count} is {score:.3f}, under the threshold {threshold:g}.")

    def _check_options(self) -> None:
        inside = Path(connection.settings_dict["NAME"]).is_relative_to(settings.HOME)
        if not (settings.EVALUATING and inside):
            raise CommandError("Start it as `support-agent evaluate`, which gives it a database.")
        if not 1 <= self.options["trials"] <= MAX_TRIALS:
            raise CommandError(f"--trials must be from 1 to {MAX_TRIALS}.")
        if not 0 <= self.options["threshold"] <= 1:
            raise CommandError("--threshold must be from 0 to 1, such as 0.9.")
        if self.options["seed"] is not None and self.options["sample"] is None:
            raise CommandError("--seed chooses a sample, so it needs --sample.")

    def _scenarios(self) -> list[scenarios.Scenario]:
        chosen = scenarios.load(self.options["path"])
        if self.options["only"]:
            chosen = choosing.named(chosen, self.options["only"])
        if self.options["sample"] is not None:
            chosen = choosing.sample(chosen, self.options["sample"], self.options["seed"] or 0)
        return chosen

    def _run(self, chosen: Sequence[scenarios.Scenario]) -> dict[str, list[Trial]]:
        results: dict[str, list[Trial]] = {scenario.name: [] for scenario in chosen}
        count = self.options["trials"]
        with ExitStack() as files:
            export, transcripts = (
                files.enter_context(_new_file(path)) if path else None
                for path in (self.options["export"], self.options["transcripts"])
            )
            for number, (name, trial) in enumerate(_trials(chosen, count), 1):
                results[name].append(trial)
                heading = f"[{number}/{len(chosen) * count}] {summary.of_trial(name, trial)}"
                if transcripts:
                    print(summary.transcript(heading, trial), "", sep="\n", file=transcripts)
                if export and trial.example:
                    body = FORMATS[self.options["export_for"]](trial.example)
                    print(json.dumps(body, ensure_ascii=False), file=export)
                # Django would colour it as an error.
                self.stderr.write(heading, style_func=str)
        return results


def _trials(chosen: Sequence[scenarios.Scenario], count: int) -> Iterator[tuple[str, Trial]]:
    databases = FreshDatabases()
    for scenario in chosen:
        for _ in range(count):
            databases.reset()
            try:
                yield scenario.name, run_trial(scenario)
            except ShopError as error:
                raise CommandError(f"{scenario.name!r}: {error}") from None


def _new_file(path: Path) -> TextIO:
    """Each line is written out at once, so that a run which is killed keeps its finished trials."""
    try:
        return path.open("x", encoding="utf-8", buffering=1)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
