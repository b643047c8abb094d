"""Searching the help articles and the returns policy. They hold nothing of any customer's."""

from dataclasses import asdict

from support_agent.agent import ExecutionContext
from support_agent.help.search import MAX_QUERY, search
from support_agent.llm.types import Json
from support_agent.tools.base import arguments, shop_tool, text


@shop_tool(
    "Search the shop's help articles and returns policy. Answer only from a passage and name its "
    "title, or say that you do not know.",
    arguments({"query": text("The customer's question.", MAX_QUERY)}, "query"),
    read_only=True,
)
def search_help(query: str, context: ExecutionContext) -> Json:
    return {"passages": [asdict(found) for found in search(query)]}
