"""The throwaway data folder of `evaluate`. This runs before Django reads its settings."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support_agent.demo.folder import REAL_WORLD

MARKER = ".support-agent-evaluation"


@contextmanager
def throwaway_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="support-agent-") as folder:
        Path(folder, MARKER).touch()
        for name in REAL_WORLD:
            os.environ.pop(name, None)
        os.environ["SUPPORT_AGENT_HOME"] = folder
        yield
