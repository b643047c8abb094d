"""A round of three 100 ms lookups against a round of one, from commit to commit."""

import sys
import time
from statistics import median

from benchmarks.rig import rig

ROUNDS = 40


def measure():
    import django

    django.setup()
    from support_agent.agent import Agent, Tool
    from support_agent.conversations import intake, prompts, runner
    from support_agent.llm import Reply
    from support_agent.llm.types import ToolCall

    class Planner:
        """The time between its two replies holds both commits and the calls."""

        def __init__(self, calls):
            self.calls = [ToolCall(str(n), "wait", {}) for n in range(calls)]
            self.asked = []

        def respond(self, request, on_text):
            self.asked.append(time.perf_counter())
            return Reply("Done.") if self.asked[1:] else Reply(calls=self.calls, stop="tool_use")

    wait = Tool(
        "wait", "Takes 100 ms.", {"type": "object"}, lambda: time.sleep(0.1), read_only=True
    )
    times = {1: [], 3: []}
    for _ in range(ROUNDS):
        for calls, taken in times.items():
            planner = Planner(calls)
            runner.agent_for = lambda run, planner=planner: Agent(
                planner, [wait], prompts.instructions()
            )
            runner.work_on(intake.start_conversation("api", "Look").pk)
            taken.append(1000 * (planner.asked[1] - planner.asked[0]))
    one, three = map(median, times.values())
    print(f"One lookup: {one:.1f} ms. Three: {three:.1f} ms, or {three / one:.2f} times.")


def main():
    with rig() as bench:
        shop = bench.shop("shop", 1)
        with bench.running(shop, "-m", "benchmarks.lookups", "inside") as process:
            print(process.communicate()[0], end="")
        if process.returncode:
            sys.exit("The measurement failed.")


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["inside"] else main()
