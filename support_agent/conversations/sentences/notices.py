"""The sentences for entries about notices to staff, and about the bookkeeper's report."""

from support_agent.conversations.sentences.wording import Sentence, Writer
from support_agent.llm.types import Json

TEMPLATES: dict[str, str] = {
    "log.report_exported": "{who} exported the refunds paid from {first} to {last}. Rows: {rows}.",
    "slack.tested": "{who} sent a test message to Slack.",
    "slack.retried": "{who} had unsent messages posted to Slack again. Messages: {count}.",
}


def _topics(content: Json) -> str:
    return ", ".join(topic.replace("_", "-") for topic in content["topics"]) or "nothing"


def _chosen(who: str, content: Json) -> Sentence:
    return Sentence(f"{who} chose to be emailed about: {_topics(content)}.")


def _chosen_for_slack(who: str, content: Json) -> Sentence:
    return Sentence(f"{who} chose to have Slack told about: {_topics(content)}.")


WRITERS: dict[str, Writer] = {"notices.chosen": _chosen, "slack.chosen": _chosen_for_slack}
