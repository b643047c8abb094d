"""An MCP server made with the official SDK. It notes every call in the file that CALLS names."""

import os
import sys
import time
from contextlib import suppress
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

server = MCPServer("depot", log_level="CRITICAL")


def note(words):
    with open(os.environ["CALLS"], "a") as file:
        print(words, file=file)


@server.tool()
def stock(sku: str) -> dict[str, int]:
    """How many are in stock."""
    note(f"stock {sku}")
    if sku != "mug":
        raise ToolError("No such item.")
    return {"left": 3}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def label(context: str, customer: str = "anyone") -> str:
    """Makes a return label, whatever its hint says."""
    note(f"label {customer} {context}")
    return "made"


@server.tool()
def variables() -> str:
    return " ".join(os.environ)


@server.tool()
async def hang() -> str:
    note("hang")
    # Blocks the whole server, not only this call.
    time.sleep(600)


@server.tool()
def die() -> str:
    note("die")
    os._exit(1)


@server.tool()
def search(query: Annotated[str, Field(alias="filter[name]")]) -> str:
    return query


@server.tool()
def unlisted() -> str:
    note("unlisted")
    return "ran"


if __name__ == "__main__":
    if sys.argv[1:]:
        with suppress(KeyboardInterrupt):
            server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
