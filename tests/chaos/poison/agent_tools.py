"""An operator's tool that takes its whole process down."""

import os
import signal

from support_agent.tools.added import AddedTool


def die():
    os.kill(os.getpid(), signal.SIGKILL)


TOOLS = [
    AddedTool("die", "Ends the process.", {"type": "object"}, die, read_only=True, impersonal=True)
]
