"""What the benchmarks of the running product share: servers on loopback, and a stocked shop."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg

from tests.support import servers

ROOT = Path(__file__).parents[1]
OUTSIDE = (
    "ANTHROPIC_",
    "OPENAI_",
    "STRIPE_",
    "SUPPORT_AGENT_",
    "LANGSMITH_",
    "LANGCHAIN_",
    "EMAIL_",
)
POLICY = 'window_days = 30\n[limits.USD]\nautomatic = "100"\nautomatic_per_day = "100000000"\n'


def order(number):
    """Each has a customer of its own, and one line that comes back."""
    day = (datetime.now(UTC) - timedelta(days=4)).isoformat()
    lines = [
        {"id": "1", "name": "Wireless headphones", "quantity": 1, "unit_price": "79.00"},
        {"id": "2", "name": "Merino socks", "quantity": 2, "unit_price": "14.00"},
    ]
    return {
        "id": f"B-{number}",
        "currency": "USD",
        "status": "delivered",
        "customer": {"id": f"U-{number}", "name": f"Buyer {number}"},
        "placed_at": day,
        "delivered_at": day,
        "lines": lines,
        "payments": [{"id": f"pay-{number}", "gateway": "sandbox", "amount": "107.00"}],
    }


class Rig:
    def __init__(self, stack):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.postgresql = stack.enter_context(servers.postgresql(servers.free_port(), fsync=True))
        self.redis = stack.enter_context(servers.redis())
        self.model_port = servers.free_port()
        model = [sys.executable, "-m", "benchmarks.model", str(self.model_port)]
        stack.enter_context(
            servers.Daemon(model, lambda: servers.is_listening(self.model_port), cwd=ROOT)
        )
        self.shops = []

    def shop(self, name, orders=0, copy_of=None):
        """A database, a Redis database and checkpoints of its own."""
        self.sql("postgres", f"CREATE DATABASE {name} TEMPLATE {copy_of or 'template0'}")
        self.shops.append(name)
        if not copy_of:
            (self.folder / "policy.toml").write_text(POLICY)
            self.command(name, "migrate")
            self.command(name, "policy", "load", self.folder / "policy.toml")
            self.stock(name, range(orders))
        else:
            shutil.copytree(self.folder / copy_of, self.folder / name)
        return name

    def stock(self, shop, numbers):
        path = self.folder / "orders.jsonl"
        path.write_text("".join(json.dumps(order(number)) + "\n" for number in numbers))
        self.command(shop, "import_orders", path)
        self.sql(shop, "ANALYZE")

    def url(self, shop):
        return f"{self.postgresql.url.rpartition('/')[0]}/{shop}"

    def sql(self, shop, query):
        with psycopg.connect(self.url(shop), autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchone()[0] if cursor.description else None

    def env(self, shop, model_seconds=0, **more):
        return {
            **{key: value for key, value in os.environ.items() if not key.startswith(OUTSIDE)},
            "SUPPORT_AGENT_HOME": str(self.folder / shop),
            "DATABASE_URL": self.url(shop),
            "CELERY_BROKER_URL": f"{self.redis.url[:-1]}{self.shops.index(shop)}",
            "SUPPORT_AGENT_MODEL": "anthropic",
            "SUPPORT_AGENT_WORKER_THREADS": "200",
            "ANTHROPIC_API_KEY": "sk-ant-loopback",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.model_port}/{model_seconds}",
            "DJANGO_SETTINGS_MODULE": "support_agent.settings",
            "NO_PROXY": "127.0.0.1",
            **more,
        }

    def command(self, shop, *arguments):
        command = [sys.executable, ROOT / "manage.py", *arguments]
        return subprocess.run(
            command, env=self.env(shop), check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    @contextmanager
    def running(self, shop, *arguments, python=sys.executable, **env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command, log = [python, *arguments], self.folder / f"{shop}.log"
        with (
            log.open("a") as errors,
            subprocess.Popen(
                command, env=self.env(shop, **env), cwd=ROOT, stderr=errors, **pipes
            ) as process,
        ):
            try:
                yield process
            except Exception:
                print(log.read_text()[-5000:], file=sys.stderr)
                raise
            finally:
                process.kill()

    @contextmanager
    def serving(self, shop, **env):
        port = servers.free_port()
        with self.running(shop, "manage.py", "serve", "--port", str(port), **env):
            servers.eventually(lambda: servers.is_listening(port))
            yield f"http://127.0.0.1:{port}"


@contextmanager
def rig():
    with ExitStack() as stack:
        yield Rig(stack)
