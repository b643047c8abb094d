"""LangGraph, saving each step to PostgreSQL before the next."""

import os

from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from benchmarks.contenders import job


def as_tool(definition):
    return StructuredTool(
        name=definition["name"],
        description=definition["description"],
        args_schema=definition["input_schema"],
        func=lambda **arguments: job.call(definition["name"], **arguments),
    )


def think(state):
    return {"messages": [model.invoke([("system", job.INSTRUCTIONS), *state["messages"]])]}


def converse(number):
    config = {"configurable": {"thread_id": str(number)}}
    graph.invoke({"messages": [("user", job.question(number))]}, config, durability="sync")


model = ChatAnthropic(**job.MODEL, max_retries=0, streaming=True).bind_tools(job.DEFINITIONS)
builder = StateGraph(MessagesState)
builder.add_node("think", think)
builder.add_node("tools", ToolNode([as_tool(definition) for definition in job.DEFINITIONS]))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")

options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
with ConnectionPool(os.environ["DATABASE_URL"], min_size=1, max_size=10, kwargs=options) as pool:
    saver = PostgresSaver(pool)
    saver.setup()
    graph = builder.compile(checkpointer=saver)
    job.take_batches(converse)
