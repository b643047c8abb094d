"""The tool loop. Plain Python, with no Django."""

from support_agent.agent.context import ExecutionContext, Result
from support_agent.agent.loop import Agent
from support_agent.agent.tool import Tool, ToolError

__all__ = ["Agent", "ExecutionContext", "Result", "Tool", "ToolError"]
