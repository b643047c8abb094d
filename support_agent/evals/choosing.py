"""Choosing some of the scenarios, for a model that is too slow or too dear to run them all."""

import hashlib
from collections.abc import Sequence

from support_agent.evals.scenarios import Scenario


def named(scenarios: Sequence[Scenario], texts: Sequence[str]) -> list[Scenario]:
    """Those whose name holds any of the texts. Raises ValueError for a text that none holds."""
    names = set()
    for text in texts:
        found = {each.name for each in scenarios if text.casefold() in each.name.casefold()}
        if not found:
            raise ValueError(f"No scenario has {text!r} in its name.")
        names |= found
    return [scenario for scenario in scenarios if scenario.name in names]


def sample(scenarios: Sequence[Scenario], size: int, seed: int) -> list[Scenario]:
    """Ranked by a hash, since `random.sample` may choose others in another version of Python."""
    if size < 1:
        raise ValueError("--sample must be at least 1.")
    names = [scenario.name for scenario in scenarios]
    names.sort(key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
    chosen = set(names[:size])
    return [scenario for scenario in scenarios if scenario.name in chosen]
