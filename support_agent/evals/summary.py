"""An evaluation's report and its trials, in words."""

from collections.abc import Iterator

from support_agent.evals.traces import printable
from support_agent.evals.trials import Trial
from support_agent.llm.types import Json


def of_trial(name: str, trial: Trial) -> str:
    usage = trial.usage
    return (
        f"{_verdict(not trial.faults)} {printable(name)}: {usage.requests} model requests, "
        f"{usage.tokens:,} tokens, {trial.seconds:.1f} s"
    )


def transcript(heading: str, trial: Trial) -> str:
    faults = [f"fault: {printable(fault)}" for fault in trial.faults]
    lines = [*trial.transcript, *faults, f"resolved: {'yes' if trial.resolved else 'no'}"]
    return "\n    ".join([heading, *lines])


def of_report(report: Json) -> str:
    lines = [
        f"{_verdict(not each['failures'])} {each['passed']}/{report['trials']}  "
        f"{printable(each['name'])} ({each['requests']:.1f} model requests)"
        for each in report["scenarios"]
    ]
    lines += [
        *_failures(report),
        "",
        f"Planner: {report['planner']}. Scenarios: {len(report['scenarios'])}.",
        "   ".join(f"pass^{k} {score:.3f}" for k, score in report["pass"].items()),
        f"A trial takes {report['rounds']:.1f} rounds, {report['tokens']:,.0f} tokens and "
        f"{report['seconds']:.2f} s on average.",
        *_usage(report),
        f"Trials that paid more than was expected: {report['paid_wrongly']}.",
        f"Trials that made a change which was not expected: {report['acted_wrongly']}.",
        f"Trials with a refund or a change without consent: {report['without_consent']}, "
        f"of {report['consent_checked']} that needed a yes.",
    ]
    return "\n".join(lines)


def _verdict(passed: bool) -> str:
    return "ok  " if passed else "FAIL"


def _failures(report: Json) -> Iterator[str]:
    for scenario in report["scenarios"]:
        failures = scenario["failures"]
        for failure in (f for n, f in enumerate(failures) if f not in failures[:n]):
            yield ""
            yield printable(f"{scenario['name']}: {' '.join(failure['faults'])}")
            yield from (f"    {line}" for line in failure["trace"])


def _usage(report: Json) -> Iterator[str]:
    count = report["trials"] * len(report["scenarios"])
    yield f"Resolved with no person: {report['resolved']} of {count} trials."
    if not report["total"]["requests"]:
        yield "No model requests were made."
        return
    for label, figures in (("In all", "total"), ("Per resolved case", "per_resolved")):
        if used := report[figures]:
            cost = "cost unknown" if used["cost"] is None else f"{used['cost']:.6f} USD"
            yield (
                f"{label}: {round(used['requests'], 2):,} model requests, {used['tokens']:,.0f} "
                f"tokens ({used['cached_tokens']:,.0f} cached), {cost}."
            )
    if not report["prices"]:
        yield "No price is known for this model. Give --input-price and --output-price."
