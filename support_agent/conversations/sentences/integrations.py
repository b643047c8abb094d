"""The sentences for entries about webhooks and subscriptions."""

from support_agent.conversations.sentences.wording import Sentence, Writer
from support_agent.llm.types import Json

TEMPLATES: dict[str, str] = {
    "webhook.added": "{who} added the {kind} webhook {name}.",
    "webhook.rotated": "{who} gave the webhook {name} a new secret.",
    "delivery.repeated": "{who} had webhook delivery {delivery} processed again.",
    "subscription.added": "{who} added the subscription {name}, which sends events to {host}.",
    "event.repeated": "{who} had outgoing event {event} sent again.",
}


def _webhook_changed(who: str, content: Json) -> Sentence:
    state = "on" if content["active"] else "off"
    return Sentence(f"{who} switched the webhook {content['name']} {state}.")


WRITERS: dict[str, Writer] = {
    "webhook.changed": _webhook_changed,
}
