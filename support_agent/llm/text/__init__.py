"""`text:MODEL`: Thought, Action and Observation lines, for a model with no tool calls."""

from support_agent.llm.text.planner import TextPlanner

__all__ = ["TextPlanner"]
