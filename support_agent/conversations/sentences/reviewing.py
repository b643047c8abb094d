"""The sentences for entries about reviews, and the log itself."""

from support_agent.conversations.sentences.wording import Sentence, Writer, words
from support_agent.llm.types import Json

TEMPLATES: dict[str, str] = {
    "exported": "{who} exported an evidence bundle.",
    "review.flagged": "{who} flagged this for review.",
    "review.signed_off": "{who} signed this off.",
    "log.read": "{who} read the log of {conversation}.",
    "log.browsed": "{who} read the list of activity.",
    "log.customer_opened": "{who} opened the page of customer record {customer}.",
    "log.refunds_exported": "{who} exported refunds as CSV. Rows: {rows}.",
    "log.list_exported": "{who} exported a list of {list}, as {format}. Rows: {rows}.",
    "log.personal_data_exported": "{who} downloaded a person’s data. Conversations: {streams}.",
    "log.sample_drawn": "{who} drew {size} of {population} {list} for review, with seed {seed}.",
    "log.sample_read": "{who} opened sample {sample}.",
    "log.rights_read": "{who} read the list of who had which rights.",
    "log.verification_requested": "{who} asked for a verification of the whole log.",
    "log.checkpoints_thinned": "Old checkpoints were thinned out in {store}. Deleted: {files}.",
    "log.keys_added": "A new key came into use for the log.",
    "log.checkpoints_missing": "Published checkpoints were found to be missing from {store}.",
    "log.checkpoints_found": "The missing checkpoints are back in {store}.",
    "log.checkpoints_lost": "{who} accepted the loss of published checkpoints.",
    "log.restored": "A backup was restored. Sealed entries lost: {lost}.",
}


def _searched(who: str, content: Json) -> Sentence:
    by = f", by {words(', '.join(content['by']))}" if content["by"] else ""
    return Sentence(f"{who} searched the {content['list']}{by}.")


def _exported(who: str, content: Json) -> Sentence:
    first, *others = content["conversations"]
    more = f" and {len(others)} more" if others else ""
    form = "JSON Lines" if content["format"] == "jsonl" else "an evidence bundle"
    return Sentence(f"{who} exported {first}{more}, as {form}.")


WRITERS: dict[str, Writer] = {
    "log.searched": _searched,
    "log.exported": _exported,
}
