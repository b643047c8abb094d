"""A stand-in for Ollama, which drops what does not fit its context. It follows version 0.24."""

import json

from tests.support.chat_api import MODEL, ChatAPI


class OllamaAPI(ChatAPI):
    def __init__(self, context=4096):
        super().__init__()
        self.context, self.loaded = context, False
        # As behind a proxy that passes on nothing else.
        self.only_v1 = False
        self.fingerprint = "fp_ollama"

    def handle(self, http):
        if http.path.startswith("/v1/"):
            self.loaded = True
            self.usage = self._usage(json.loads(http.body)["messages"])
            super().handle(http)
        elif self.only_v1:
            http.answer(404, {})
        elif http.path == "/api/ps":
            model = {"name": f"{MODEL}:latest", "context_length": self.context}
            http.answer(200, {"models": [model] if self.loaded else []})
        elif (name := json.loads(http.body)["model"]) == MODEL:
            self.loaded = True
            http.answer(200, {"done": True, "done_reason": "load"})
        else:
            http.answer(404, {"error": f"model '{name}' not found"})

    def _usage(self, messages):
        """The oldest messages go first, except the system's. Then the last one is cut."""
        system, *others = (len(message["content"]) // 4 for message in messages)
        while len(others) > 1 and system + sum(others) > self.context:
            others.pop(0)
        return {"prompt_tokens": min(system + sum(others), self.context), "completion_tokens": 2}
