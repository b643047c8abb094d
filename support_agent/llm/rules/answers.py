"""Answering from the shop's help articles and its policy."""

from support_agent.llm.rules.dialogue import MAX_QUERY, Answer, hand_off, result_of
from support_agent.llm.rules.reading import Wish
from support_agent.llm.rules.turn import Turn
from support_agent.llm.types import Json

DO_NOT_KNOW = "I am sorry, I do not know. Our help articles do not say."


def answer_question(turn: Turn, wish: Wish) -> Answer:
    if passages := _search(turn, wish):
        return Answer(_quoted(passages[0]), True)
    return hand_off(turn, "No help article answers the customer's question.", DO_NOT_KNOW)


def from_an_article(turn: Turn, wish: Wish) -> Answer | None:
    """For a request that is not about an order, which the returns policy cannot answer."""
    articles = [passage for passage in _search(turn, wish) if passage["source"] == "article"]
    return Answer(_quoted(articles[0]), True) if articles else None


def _search(turn: Turn, wish: Wish) -> list[Json]:
    query = f"Return policy: {wish.said[0]}" if wish.intent == "policy" else wish.said[0]
    found = result_of(turn, turn.call("search_help", {"query": query[:MAX_QUERY]}))
    return list(found["passages"])


def _quoted(passage: Json) -> str:
    parts = [f"From “{passage['title']}”:", passage["text"], passage["url"]]
    return "\n\n".join(filter(None, parts))
