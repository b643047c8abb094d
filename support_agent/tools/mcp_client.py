"""One MCP server's tools, through the official SDK. The SDK is async, so it gets a thread."""

import asyncio
import logging
import math
import sys
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import Any

import httpx2
from jsonschema import SchemaError
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from support_agent.agent import ToolError
from support_agent.llm.types import Json, compact
from support_agent.tools.added import AddedTool, check_argument_names
from support_agent.tools.mcp_config import ServerConfig

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 20
RETRY_SECONDS = 30
MAX_PAGES = 50
MAX_RESULT = 500_000
MAX_DESCRIPTION = 2_000


class _Connection:
    """One connection's state. It has its own task, since the SDK opens and closes in one task."""

    def __init__(self) -> None:
        self.client: Future[Client] = Future()
        self.running_calls = 0
        # A retired connection takes no new calls, and closes when its running calls end.
        self.retired = False
        self.idle = asyncio.Event()


class Server:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        # For each allowed tool that cannot be used, a sentence for the operator.
        self.left_out: dict[str, str] = {}
        self._tools: list[AddedTool] | None = None
        self._connection: _Connection | None = None
        self._tried_at = -math.inf
        self._lock = threading.Lock()

    def tools(self) -> list[AddedTool]:
        """Return the tools without waiting. Until the server has listed them, there are none."""
        if self._tools is None and time.monotonic() - self._tried_at > RETRY_SECONDS:
            self.connect()
        return self._tools or []

    def connect(self) -> Future[Client]:
        return self._current_connection().client

    def close(self) -> None:
        if self._connection:
            self._connection.retired = True
            _loop().call_soon_threadsafe(self._connection.idle.set)

    def _current_connection(self) -> _Connection:
        with self._lock:
            if not self._connection or self._connection.retired:
                self._connection, self._tried_at = _Connection(), time.monotonic()
                asyncio.run_coroutine_threadsafe(self._keep_open(self._connection), _loop())
            return self._connection

    async def _keep_open(self, connection: _Connection) -> None:
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as limit, self._open() as client:
                if self._tools is None:
                    self._tools = self._allowed(await _list_tools(client))
                limit.reschedule(None)
                connection.client.set_result(client)
                await connection.idle.wait()
        except Exception as error:
            logger.warning("The MCP server %s is out of reach: %r", self.config.name, _cause(error))
        finally:
            connection.retired = True
            if not connection.client.done():
                connection.client.set_exception(ConnectionError())

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[Client]:
        config = self.config
        async with AsyncExitStack() as stack:
            if config.command:
                # The SDK passes on only a few harmless variables, so no key of ours gets there.
                program, *arguments = config.command
                parameters = StdioServerParameters(command=program, args=arguments, env=config.env)
                transport = stdio_client(parameters, sys.__stderr__ or sys.stderr)
            else:
                timeout = httpx2.Timeout(CONNECT_SECONDS, read=None)
                http = httpx2.AsyncClient(headers=config.headers, timeout=timeout)
                await stack.enter_async_context(http)
                transport = streamable_http_client(config.url, http_client=http)
            yield await stack.enter_async_context(Client(transport))

    def _allowed(self, listed: dict[str, types.Tool]) -> list[AddedTool]:
        tools = []
        for name, options in self.config.tools.items():
            if name not in listed:
                self._leave_out(name, "The server has no such tool.")
                continue
            try:
                tools.append(self._tool(listed[name], options))
            except SchemaError as error:
                self._leave_out(name, f"Its schema is faulty: {error.message[:200]}.")
            except ValueError as error:
                self._leave_out(name, str(error))
        return tools

    def _leave_out(self, name: str, reason: str) -> None:
        self.left_out[name] = (
            f"The tool {name} of the MCP server {self.config.name} is left out. {reason}"
        )
        logger.warning("%s", self.left_out[name])

    def _tool(self, listed: types.Tool, options: Json) -> AddedTool:
        """Wrap a tool with the operator's options. The server's own hints are not trusted."""

        def call(**arguments: Any) -> Any:
            work = self._call(listed.name, arguments, writes=not options.get("read_only"))
            return _result(asyncio.run_coroutine_threadsafe(work, _loop()).result())

        name, description = self.config.name_of(listed.name), listed.description or ""
        # Longer than the timeout in `_call`, so that its more specific error comes first.
        timeout = self.config.timeout + CONNECT_SECONDS + 1
        schema = listed.input_schema
        tool = AddedTool(
            name, description[:MAX_DESCRIPTION], schema, call, timeout=timeout, **options
        )
        check_argument_names(tool)
        return tool

    async def _call(self, name: str, arguments: Json, *, writes: bool) -> types.CallToolResult:
        connection, server = self._current_connection(), self.config.name
        unknown: Json = {"may_have_run": True} if writes else {}
        warning = " The call may have run. Do not repeat it." if writes else ""
        try:
            client = await asyncio.shield(asyncio.wrap_future(connection.client))
        except ConnectionError:
            raise ToolError("tool_error", f"{server} is out of reach. Nothing was sent.") from None
        connection.running_calls += 1
        try:
            async with asyncio.timeout(self.config.timeout):
                return await client.call_tool(name, arguments)
        except TimeoutError:
            # The connection may be stuck, so the next call opens a new one.
            connection.retired = True
            message = f"{server} gave no result in {self.config.timeout:g} seconds.{warning}"
            raise ToolError("timeout", message, **unknown) from None
        except Exception as error:
            connection.retired = True
            logger.warning("The MCP server %s failed in %s: %r", server, name, _cause(error))
            raise ToolError("tool_error", f"{server} failed.{warning}", **unknown) from None
        finally:
            connection.running_calls -= 1
            if connection.retired and not connection.running_calls:
                connection.idle.set()


async def _list_tools(client: Client) -> dict[str, types.Tool]:
    tools, cursor = {}, None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools.update({tool.name: tool for tool in page.tools})
        if not (cursor := page.next_cursor):
            break
    return tools


def _result(result: types.CallToolResult) -> Any:
    text = "\n".join(
        part.text if isinstance(part, types.TextContent) else f"({part.type} left out)"
        for part in result.content
    )
    if result.is_error:
        raise ToolError("tool_error", text[:MAX_DESCRIPTION] or "The tool reported an error.")
    value = text if result.structured_content is None else result.structured_content
    if len(compact(value)) > MAX_RESULT:
        message = f"The call ran, but its result has more than {MAX_RESULT:,} characters."
        raise ToolError("tool_error", message, may_have_run=True)
    return value


def _cause(error: BaseException) -> BaseException:
    """Unwrap exception groups. The result is logged as an object, so JSON logs omit its text."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mcp", daemon=True).start()
    return loop
