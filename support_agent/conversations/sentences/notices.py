"""The sentences for entries about notices to staff."""

from support_agent.conversations.sentences.wording import Writer

TEMPLATES: dict[str, str] = {}


WRITERS: dict[str, Writer] = {}
