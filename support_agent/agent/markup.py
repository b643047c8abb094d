"""Finding the prompt's own markup in a reply. Small models copy it, or write a call as text."""

import re

MARKUP = re.compile(
    r"(?:<|&lt;)[\s/\\]{0,9}"
    r"(?:notice|lookups|tools?|tool_(?:calls?|response|result|use)|function(?:_calls?)?|"
    r"think(?:ing)?|invoke|answer|response)(?![\w@.-])|"
    # The tokens of chat templates, such as <|im_end|> and [TOOL_CALLS].
    r"<\|\w{1,30}\|>|\[/?(?:INST|TOOL_CALLS|TOOL_RESULTS)\]|"
    # A call or a result, as JSON or as code.
    r"\{\s{0,20}[\"']?\w{1,40}[\"']?\s{0,9}:|\w\(\w{1,40} ?=",
    re.IGNORECASE,
)


def problems_in(reply: str) -> list[str]:
    if not MARKUP.search(reply):
        return []
    return ["It holds tags or JSON, which are not for customers, and no tool was called by them."]
