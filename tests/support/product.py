"""The product in processes of its own, on the tests' database."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.servers import eventually, free_port, is_listening

ROOT = Path(__file__).parents[2]


def command(*arguments, env=None):
    environment = {**os.environ, **(env or {})}
    for name in ("DJANGO_SETTINGS_MODULE", "DJANGO_ALLOW_ASYNC_UNSAFE"):
        environment.pop(name, None)
    return subprocess.run(
        [sys.executable, ROOT / "manage.py", *map(str, arguments)],
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


class Product:
    def __init__(self, folder):
        self.folder = folder
        # Python imports from here first.
        self.cwd = ROOT
        self.env = {}
        self.processes = []

    def start(self, *arguments, module="support_agent.cli", **env):
        settings = "tests.settings" if self.cwd == ROOT else "support_agent.settings"
        output = self.folder / f"process-{len(self.processes)}.log"
        with output.open("w") as file:
            process = subprocess.Popen(
                [sys.executable, "-c", f"from {module} import main; main()", *arguments],
                env={**os.environ, "DJANGO_SETTINGS_MODULE": settings, **self.env, **env},
                cwd=self.cwd,
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        process.output = output
        self.processes.append(process)
        return process

    def serve(self, port=None, **env):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        process = self.start("serve", "--port", str(self.port), **env)
        eventually(lambda: process.poll() is not None or is_listening(self.port))
        assert process.poll() is None, process.output.read_text()
        return process

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()
            print(process.output.read_text())
