"""A planner made of ordinary code. It uses the same tools, checks and log as a model."""

from support_agent.llm.rules.planner import RulesPlanner

__all__ = ["RulesPlanner"]
