"""The sentences for entries about setting up, imports, webhooks and subscriptions."""

from support_agent.conversations.sentences.wording import Sentence, Writer
from support_agent.llm.types import Json

TEMPLATES: dict[str, str] = {
    "webhook.added": "{who} added the {kind} webhook {name}.",
    "webhook.rotated": "{who} gave the webhook {name} a new secret.",
    "delivery.repeated": "{who} had webhook delivery {delivery} processed again.",
    "subscription.added": "{who} added the subscription {name}, which sends events to {host}.",
    "event.repeated": "{who} had outgoing event {event} sent again.",
    "webhook.revoked": "{who} revoked the webhook {name} and its secret.",
    "webhook.tested": "{who} sent a test event through the webhook {name}. {result}",
    "setup.skipped": "{who} skipped the setup step “{step}”.",
    "setup.resumed": "{who} put the setup step “{step}” back on the list.",
    "import.confirmed": "{who} imported {kind} from upload {upload}.",
}


def _subscription_changed(who: str, content: Json) -> Sentence:
    types = ", ".join(content["types"])
    return Sentence(f"{who} set the subscription {content['name']} to send {types}.")


def _checked(who: str, content: Json) -> Sentence:
    outcome = "passed" if content["ok"] else "failed"
    return Sentence(f"{who} ran the {content['check']} check, which {outcome}.")


def _webhook_changed(who: str, content: Json) -> Sentence:
    state = "on" if content["active"] else "off"
    return Sentence(f"{who} switched the webhook {content['name']} {state}.")


WRITERS: dict[str, Writer] = {
    "webhook.changed": _webhook_changed,
    "subscription.changed": _subscription_changed,
    "setup.checked": _checked,
}
