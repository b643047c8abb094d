"""How appending, reading, sealing and verifying change as the audit log grows.

    python -m benchmarks.audit_log [--sizes 100000 1000000] [--postgresql]

Each size has a throwaway database and a process of its own. They take turns, so that other load on
the machine falls on both alike. The log is filled with copies of one real refund conversation,
ledger rows included.
"""

import argparse
import io
import multiprocessing
import os
import random
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache

from tests.support import servers

ROUNDS = 150


def start(environment):
    for name in list(os.environ):
        if name.startswith(("SUPPORT_AGENT_", "ANTHROPIC_", "STRIPE_", "CELERY_", "DATABASE_")):
            del os.environ[name]
    os.environ.update(environment, DJANGO_SETTINGS_MODULE="support_agent.settings")
    import django

    django.setup()


def fill(size):
    """Returns the CPU seconds that sealing took for each entry."""
    from django.core.management import call_command
    from django.db import connection, transaction

    from audit import sealing
    from benchmarks.audit_copies import Copier
    from tests.support.shop import Chat, add_order, set_policy

    call_command("migrate", verbosity=0)
    set_policy()
    chat = Chat(add_order().customer)
    chat.say("I want to return the headphones I bought last week")
    chat.say("yes")
    copier, spent, sealed = Copier(chat.id), 0, 0
    while sealed < size:
        with transaction.atomic():
            copier.copy(min(1000, (size - sealed) // len(chat.entries()) + 1))
        before = time.process_time()
        sealed += sealing.seal().entries
        spent += time.process_time() - before
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
    return spent / sealed


@cache
def reader():
    from support_agent.conversations.models import Conversation
    from tests.support.shop import signed_in

    return signed_in("auditor"), list(Conversation.objects.values_list("pk", flat=True))


def one_round():
    """Seconds for each act, on conversations chosen at random."""
    from audit import log, sealing

    client, streams = reader()

    def open_page():
        address = f"/admin/audit/stream/{random.choice(streams)}/change/"
        assert "Verified" in client.get(address, SERVER_NAME="localhost").text

    acts = {
        "Open a conversation": open_page,
        "Append an entry": lambda: log.record(random.choice(streams), "note", {"text": "Hi"}),
        "Seal and publish": sealing.seal,
    }
    times = {}
    for name, act in acts.items():
        before = time.perf_counter()
        act()
        times[name] = time.perf_counter() - before
    return times


def verify():
    """Seconds, and the process's peak memory in MB."""
    from django.core.management import call_command

    before = time.perf_counter()
    call_command("audit_verify", stdout=io.StringIO(), stderr=io.StringIO())
    return time.perf_counter() - before, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def process(environment):
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start, [environment])


def installation(stack, postgresql):
    environment = {"SUPPORT_AGENT_HOME": stack.enter_context(tempfile.TemporaryDirectory())}
    if postgresql:
        stack.enter_context(servers.postgresql(port := servers.free_port()))
        environment["DATABASE_URL"] = f"postgresql://postgres@127.0.0.1:{port}/postgres"
    return environment


def report(name, values, unit):
    cells = "".join(f"{value:>12,.2f}" for value in values)
    print(f"{f'{name}, {unit}':<40}{cells}{values[-1] / values[0]:>9.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    print(f"{'Entries':<40}" + "".join(f"{size:>12,}" for size in options.sizes) + "    ratio")
    with ExitStack() as stack:
        environments = [installation(stack, options.postgresql) for _ in options.sizes]
        workers = [stack.enter_context(process(environment)) for environment in environments]
        filled = [
            w.submit(fill, size).result() for w, size in zip(workers, options.sizes, strict=True)
        ]
        report("Seal a backlog", [seconds * 1e6 for seconds in filled], "CPU µs an entry")

        rounds = [[worker.submit(one_round).result() for worker in workers] for _ in range(ROUNDS)]
        for name in rounds[0][0]:
            columns = zip(*rounds, strict=True)
            report(
                name, [statistics.median(r[name] for r in c) * 1e3 for c in columns], "median ms"
            )

        verified = [stack.enter_context(process(e)).submit(verify).result() for e in environments]
        report("Verify", [seconds for seconds, _ in verified], "s")
        report("Verify", [memory for _, memory in verified], "peak MB")


if __name__ == "__main__":
    main()
