"""Offers: a call that waits for the customer's yes, and then runs with no model in between.

An offer's words and its call are in the `turn.ended` entry that made it. The conversation's row
says only which offer is open, so using or voiding one is a change to that row, under its lock.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.utils import timezone

from audit import log
from support_agent.agent.context import Kind
from support_agent.conversations.models import Conversation
from support_agent.llm.rules import phrases
from support_agent.llm.types import Json

LIFETIME = timedelta(hours=24)
HOW_TO_ANSWER = "Reply yes to confirm."


@dataclass(frozen=True)
class Offer:
    id: str
    made_at: datetime
    text: str
    # The part of the text that a yes agrees to.
    question: str
    name: str
    input: Json
    # It was made to staff, and the customer has not seen it.
    aside: bool = False

    @property
    def expires_at(self) -> datetime:
        return self.made_at + LIFETIME

    @property
    def expired(self) -> bool:
        return self.expires_at <= timezone.now()

    def call(self, *, agreed: bool) -> Json:
        """For a message's entry. A call that is not agreed to ends in a fresh offer."""
        question = self.question if agreed else ""
        return {"offer": self.id, "name": self.name, "input": self.input, "agreed": question}


def new_id() -> str:
    return f"of_{secrets.token_hex(12)}"


def made_in(entries: Sequence[log.Logged]) -> dict[str, Offer]:
    offers: dict[str, Offer] = {}
    for entry in entries:
        if entry.kind == Kind.TURN_ENDED and (made := entry.content.get("offer")):
            offers[made["id"]] = Offer(made_at=entry.at, **made)
        elif offer := offers.get(entry.content.get("offer_id", "")):
            # It waited in a draft, so its time runs from when a person sent it.
            offers[offer.id] = replace(offer, made_at=entry.at)
    return offers


def open_offer(
    conversation: Conversation, entries: Sequence[log.Logged], *, even_expired: bool = False
) -> Offer | None:
    """The offer that a yes would now confirm."""
    offer = made_in(entries).get(conversation.offer_id)
    return offer if offer and (even_expired or not offer.expired) else None


def yes_to(offer_id: str, entries: Sequence[log.Logged]) -> log.Logged | None:
    """The message that agreed to this offer, if one did."""
    for entry in entries:
        call = entry.content.get("call", {}) if entry.kind == Kind.MESSAGE else {}
        if call.get("offer") == offer_id and call["agreed"]:
            return entry
    return None


def as_json(offer: Offer | None) -> Json | None:
    """As a customer may see it."""
    if not offer or offer.aside:
        return None
    expires_at = offer.expires_at.isoformat(timespec="seconds")
    return {"id": offer.id, "text": offer.text, "expires_at": expires_at}


def answer(
    conversation: Conversation,
    text: str,
    sent_at: datetime | None,
    *,
    proved: bool = True,
    aside: bool = False,
) -> Json | None:
    """The call to run if this message is a yes to the open offer. Call it under the lock."""
    text = phrases.tidy(text)
    if not (conversation.offer_id and phrases.PLAIN_YES.fullmatch(text)):
        return None
    offer = made_in(log.read(conversation.pk)).get(conversation.offer_id)
    if not (offer and offer.aside == aside and phrases.is_yes_to(text, offer.name, offer.input)):
        return None
    # "Ok, thanks" may be a goodbye, and a yes sent before the offer answers something else.
    unclear = phrases.may_be_goodbye(text) or (sent_at and sent_at < offer.made_at)
    return offer.call(agreed=proved and not (unclear or offer.expired))
