"""The ways in which the rules end a request: an answer, a question, an offer or a hand-off."""

from collections.abc import Mapping
from dataclasses import asdict

from support_agent.llm.rules.reading import Wish
from support_agent.llm.rules.turn import Turn
from support_agent.llm.types import Json, needs_photo

MAX_QUERY = 500
# About one request. A question that was not understood is never asked again.
MAX_QUESTIONS = 4
MAX_CHOICES = 20
MENU = {
    "track": "Find out where an order is",
    "return": "Return something for a refund",
    "exchange": "Exchange or replace an item",
    "cancel": "Cancel an order",
    "address": "Change a delivery address",
    "person": "Talk to a person",
}
NOT_UNDERSTOOD = "The rules planner could not work out what the customer wants."
REFUSALS = {"cancel_order": "I cannot cancel that", "refund": "I cannot refund that"}
# Denials that a person can get round, and the customer cannot.
FOR_A_PERSON = ("unknown_product", "unknown_variant", "currency", "erased", "waiting")


class Answer(Exception):
    """The reply to one request, returned or raised. `memory` is passed on to the next turn.

    `served` is true if the request has been met or refused, and None if there was no request.
    """

    def __init__(self, text: str, served: bool | None = False, **memory: object) -> None:
        self.text = text
        self.served = served
        self.memory = memory


def ask(turn: Turn, question: str, wish: Wish, choices: Mapping[str, str] | None = None) -> Answer:
    """`choices` has the words that each stands for, and its label. Its number will do too."""
    shown = dict(list((choices or {}).items())[:MAX_CHOICES])
    listed = "\n".join(f"{number}. {label}" for number, label in enumerate(shown.values(), 1))
    text, asked = f"{question}\n\n{listed}".strip(), turn.memory.get("questions", 0) + 1
    if asked > MAX_QUESTIONS or text == turn.memory.get("asked"):
        return hand_off(turn, NOT_UNDERSTOOD)
    return Answer(text, wish=asdict(wish), choices=list(shown), asked=text, questions=asked)


def ask_what_for(turn: Turn, opening: str, wish: Wish, *intents: str) -> Answer:
    """The one question for a message that was not understood. After it comes a person."""
    if turn.memory.get("menu"):
        return hand_off(turn, NOT_UNDERSTOOD)
    choices = {intent: MENU[intent] for intent in intents or MENU}
    answer = ask(turn, f"{opening} Which of these would you like to do?", wish, choices)
    answer.memory["menu"] = "asked" in answer.memory
    return answer


def hand_off(turn: Turn, reason: str, text: str = "") -> Answer:
    """The application adds its own sentence to every hand-off, so `text` may be empty."""
    if others := " / ".join(wish.said[0] for wish in turn.waiting):
        reason = f"{reason} They also wrote: {others}"
    turn.call("hand_off", {"reason": reason[:MAX_QUERY]})
    turn.waiting = []
    return Answer(text)


def result_of(turn: Turn, outcome: Json, tool: str = "") -> Json:
    """The call's result. If it failed, the request ends here."""
    if outcome["ok"]:
        return dict(outcome["result"])
    error = outcome["error"]
    if needs_photo(outcome):
        raise Answer(error["message"])
    if error["kind"] == "denied" and error.get("code") not in FOR_A_PERSON:
        raise refusal(tool, error["message"])
    raise hand_off(turn, error["message"])


def refusal(tool: str, why: str) -> Answer:
    return Answer(f"I am sorry, {REFUSALS.get(tool, 'that cannot be done')}. {why}", True)


def offer(turn: Turn, quote: str, tool: str, arguments: Json, wish: Json | None) -> Answer:
    """Put a call to the customer. `wish` lets their next message correct it."""
    if turn.confirm:
        turn.offering = {"wish": wish, "offered": arguments}
        # The call becomes an offer, which ends the turn. Only a refusal comes back here.
        outcome, turn.offering = turn.call(tool, arguments), None
        result_of(turn, outcome, tool)
    question = "Reply yes or no." if tool != "refund" else "Shall I go ahead? Reply yes or no."
    return Answer(
        f"{quote}\n\n{question}",
        tool=tool,
        quote=quote,
        offer=arguments,
        offered=arguments,
        offered_on=turn.today.toordinal() if turn.today else 0,
        wish=wish,
    )


def propose(turn: Turn, quote: str, tool: str, arguments: Json, wish: Wish) -> Answer:
    """Offer a call, unless this message was no request and changes nothing in the last offer."""
    if len(wish.said) > 1 and not turn.asked_again and arguments == turn.memory.get("offered"):
        return ask_what_for(turn, "I have not done that, since I am not sure of your answer.", wish)
    return offer(turn, quote, tool, arguments, asdict(wish))


def preview(turn: Turn, tool: str, arguments: Json) -> str:
    """The question that an action needs a yes to."""
    found = result_of(turn, turn.call(tool, {**arguments, "preview": True}), tool)
    if found["decision"] == "deny":
        raise refusal(tool, " ".join(found["reasons"]))
    caveat = " A person will have to approve it." if found["decision"] == "hold" else ""
    return f"{found['question']}{caveat}"


def propose_action(turn: Turn, tool: str, arguments: Json, wish: Wish) -> Answer:
    return propose(turn, preview(turn, tool, arguments), tool, arguments, wish)
