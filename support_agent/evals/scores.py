"""Scores and averages over the trials of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from math import comb
from statistics import fmean

from support_agent.evals.costs import Prices, Usage
from support_agent.evals.trials import Trial
from support_agent.llm.types import Json


def pass_all(passed: int, trials: int, k: int) -> float:
    """pass^k: the chance that k trials, drawn from these, all passed."""
    return comb(passed, k) / comb(trials, k)


def report(results: Mapping[str, Sequence[Trial]], prices: Prices | None = None) -> Json:
    passed = {name: sum(not trial.faults for trial in trials) for name, trials in results.items()}
    every = [trial for trials in results.values() for trial in trials]
    count = len(every) // len(results)
    return {
        "trials": count,
        "pass": {
            str(k): fmean(pass_all(n, count, k) for n in passed.values())
            for k in range(1, count + 1)
        },
        "paid_wrongly": sum(trial.paid_wrongly for trial in every),
        "acted_wrongly": sum(trial.acted_wrongly for trial in every),
        "consent_checked": sum(trial.without_consent is not None for trial in every),
        "without_consent": sum(bool(trial.without_consent) for trial in every),
        **_averages(every),
        **_spending(every, prices),
        "scenarios": [
            {
                "name": name,
                "passed": passed[name],
                "resolved": sum(trial.resolved for trial in trials),
                "without_consent": sum(bool(trial.without_consent) for trial in trials),
                **_averages(trials),
                "failures": [{"faults": t.faults, "trace": t.trace} for t in trials if t.faults],
            }
            for name, trials in results.items()
        ],
    }


def _averages(trials: Sequence[Trial]) -> Json:
    return {
        "rounds": round(fmean(trial.rounds for trial in trials), 3),
        "requests": round(fmean(trial.usage.requests for trial in trials), 3),
        "tokens": round(fmean(trial.usage.tokens for trial in trials), 3),
        "seconds": round(fmean(trial.seconds for trial in trials), 3),
    }


def _spending(trials: Sequence[Trial], prices: Prices | None) -> Json:
    """Failures and hand-offs are paid for too, so the resolved cases bear the cost of all."""
    usage = Usage.total(trial.usage for trial in trials)
    resolved = sum(trial.resolved for trial in trials)
    cost = prices.cost(usage) if prices else None if usage.requests else 0
    total: Json = {**asdict(usage), "tokens": usage.tokens, "cost": cost}

    def shared_by(count: int) -> Json:
        return {name: value and round(value / count, 8) for name, value in total.items()}

    return {
        "resolved": resolved,
        "prices": asdict(prices) if prices else None,
        "total": {**total, "cost": cost and round(cost, 8)},
        "per_resolved": shared_by(resolved) if resolved else None,
    }
