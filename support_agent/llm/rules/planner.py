"""The rules planner. It acts only on a request that it understood, and only after a clear yes."""

from collections.abc import Callable
from dataclasses import asdict, replace

from support_agent.llm.rules import (
    addresses,
    answers,
    cancelling,
    choosing,
    exchanges,
    follow_ups,
    phrases,
    reading,
    returns,
    status,
)
from support_agent.llm.rules.dialogue import (
    Answer,
    ask_what_for,
    hand_off,
    offer,
    preview,
    result_of,
)
from support_agent.llm.rules.reading import CHANGES, FOR_STAFF, Reading, Wish
from support_agent.llm.rules.turn import PROVIDER, CallsNeeded, Turn
from support_agent.llm.types import Json, Reply, Request, TextListener

HELP = (
    "I can tell you where an order is, cancel it, change its address, arrange a return or an "
    "exchange, or pass you to a person."
)
SIGN_IN = "I can help with an order once you have signed in. For anything else, ask for a person."
THANKS_FOR_PICTURE = "Thank you for the picture. Our staff can see it."
NOTHING_CHANGED = "Understood: I will not refund or change anything."
STILL_WANTED = "I have not gone ahead with your earlier request. Do you still want it?"
NOT_FOLLOWED = "Sorry, I did not follow that."
PARTLY_FOLLOWED = "If you asked for anything else, I missed it. Please ask again, or for a person."
# What staff are told.
REASONS = {
    "person": "The customer asked for a person.",
    "billing": "The customer wrote about a charge, a payment, a price or an invoice.",
    "repair": "The customer wrote about a warranty or a repair.",
    "edit_order": "The customer wants an order changed.",
    "withdraw": "The customer wants to take back a request.",
}
TOO_MUCH = "The message is too long, or asks for too many things, for the rules planner."
NO_WORDS = Reply(provider=PROVIDER, model=PROVIDER)


class RulesPlanner:
    def respond(self, request: Request, on_text: TextListener) -> Reply:
        turn = Turn(request.messages)
        try:
            answer = _attempt(_converse, turn)
        except CallsNeeded as needed:
            reply = _reply(turn, turn.offering) if turn.offering else NO_WORDS
            return replace(reply, calls=needed.calls, stop="tool_use")
        turn.said.append(answer.text)
        return _reply(turn, {**answer.memory, "served": answer.served})


def _reply(turn: Turn, memory: Json) -> Reply:
    waiting = [asdict(wish) for wish in turn.waiting]
    if waiting and memory.get("wish"):
        turn.said.insert(len(turn.said) - (not turn.offering), _one_at_a_time(turn.waiting))
    raw = {**memory, "order": turn.order, "waiting": waiting}
    return Reply("\n\n".join(filter(None, turn.said)), provider=PROVIDER, model=PROVIDER, raw=raw)


def _one_at_a_time(waiting: list[Wish]) -> str:
    rest = "request" if len(waiting) == 1 else "requests"
    return f"I will take one thing at a time, and come to your other {rest} after this one."


def _attempt(step: Callable[..., Answer], *arguments: object) -> Answer:
    try:
        return step(*arguments)
    except Answer as early:
        return early


def _converse(turn: Turn) -> Answer:
    data, text = turn.question.data, phrases.tidy(turn.question.text)
    if turn.yes_is_served and turn.waiting:
        turn.memory = {"order": turn.order}
        return _go_on(turn, Answer("", True))
    if request := data.get("refund"):
        choosing.look_up(turn, request["order_id"], data["customer_id"])
        return returns.refund(turn, request)
    if found := data.get("track"):
        return status.status_of(turn, found["order_id"])
    if _is_no(turn, text):
        return _take_no(turn, text)
    read = follow_ups.read(turn)
    if data.get("photos") and not turn.visitor and (answer := _take_picture(turn, text, read)):
        return answer
    if _is_yes(turn, text):
        return _go_on(turn, _attempt(_take_yes, turn, text))
    if read.too_long:
        return hand_off(turn, TOO_MUCH)
    if follow_ups.passes_over_offer(turn, read):
        return _answer_beside_offer(turn, read.wishes)
    return _take_requests(turn, text, read)


def _answer_beside_offer(turn: Turn, questions: list[Wish]) -> Answer:
    """The offer is void now, and a yes to this reply makes it again."""
    unanswered, turn.waiting = [Wish(**turn.memory["wish"]), *turn.waiting], questions
    answer = _go_on(turn, Answer("", True))
    if not answer.served and "asked" not in answer.memory:
        return answer
    turn.waiting += unanswered
    return Answer(f"{answer.text}\n\n{STILL_WANTED}".strip()) if answer.served else answer


def _take_requests(turn: Turn, text: str, read: Reading) -> Answer:
    if not (wishes := follow_ups.wishes_in(turn, text, read)):
        return _no_request(turn, text, read)
    turn.waiting = [*wishes, *(wish for wish in turn.waiting if wish not in wishes)]
    answer = _go_on(turn, Answer("", True))
    if "" in read.labels and read.wishes and answer.served:
        answer.text += f"\n\n{PARTLY_FOLLOWED}"
    return answer


def _is_no(turn: Turn, text: str) -> bool:
    """With no offer or question of ours to turn down, "cancel" is a request."""
    is_open = turn.memory.get("wish") or "offer" in turn.memory
    declines = is_open and not turn.memory.get("menu")
    return bool(phrases.PLAIN_NO.fullmatch(text) and (declines or "cancel" not in text.lower()))


def _take_no(turn: Turn, text: str) -> Answer:
    """A bare no turns down one offer. "Stop", and anything said at length, ends them all."""
    others = turn.waiting and turn.memory.get("wish")
    if others and text.lower().startswith("no") and phrases.PLAIN_NO.fullmatch(text):
        return _go_on(turn, Answer("Understood: I will not do that.", None))
    turn.waiting = []
    return Answer(NOTHING_CHANGED, None)


def _is_yes(turn: Turn, text: str) -> bool:
    """Unless the rules have offered a cancellation, "Ok, cancel it" is a request and no yes."""
    tool, arguments = turn.memory.get("tool", "refund"), turn.memory.get("offer")
    return phrases.is_yes_to(text, tool if arguments else "", arguments or {})


def _go_on(turn: Turn, answer: Answer) -> Answer:
    """Serve the waiting requests, until one of them needs the customer or a person."""
    while turn.waiting and answer.served is not False:
        turn.said.append(answer.text)
        if for_staff := [wish for wish in turn.waiting if wish.intent in FOR_STAFF]:
            # Questions are still answered. Any change is left to the person who takes over.
            turn.waiting.sort(key=lambda w: (w.intent not in reading.QUESTIONS, w not in for_staff))
        wish = turn.waiting.pop(0)
        answer = _attempt(_serve, turn, wish)
    return answer


def _serve(turn: Turn, wish: Wish) -> Answer:
    if wish.intent in FOR_STAFF:
        return _for_staff(turn, wish)
    if wish.intent in ("policy", "question"):
        return answers.answer_question(turn, wish)
    if wish.intent == "other":
        return answers.from_an_article(turn, wish) or _not_understood(turn, wish)
    if turn.visitor:
        return _ask_to_sign_in(turn)
    return FLOWS[wish.intent](turn, wish)


FLOWS: dict[str, Callable[[Turn, Wish], Answer]] = {
    "track": status.track,
    "refund_status": status.refund_status,
    "cancel": cancelling.cancel,
    "address": addresses.change_address,
    "default_address": addresses.change_default_address,
    "exchange": exchanges.exchange,
    **dict.fromkeys(("return", "problem", "lost"), returns.take_back),
}


def _for_staff(turn: Turn, wish: Wish) -> Answer:
    # "How long is the warranty?" needs no person if an article says.
    is_general = wish.intent == "repair" and wish.said[0].lower().startswith(("how", "what"))
    if is_general and (article := answers.from_an_article(turn, wish)):
        return article
    if turn.visitor:
        return hand_off(turn, REASONS[wish.intent].replace("The customer", "A visitor"))
    # The order that the message names is looked up, so that staff see it when they take over.
    for number in phrases.ORDER_NUMBER.findall(turn.question.text)[:1]:
        turn.call("get_order", {"order_id": number})
    return hand_off(turn, REASONS[wish.intent])


def _no_request(turn: Turn, text: str, read: Reading) -> Answer:
    declines = phrases.NO_REFUND.search(text) and read.labels <= {"keep", "thanks", "greeting"}
    if declines or ("keep" in read.labels and "offered" in turn.memory):
        return _take_no(turn, text)
    if "thanks" in read.labels and "" not in read.labels:
        return _go_on(turn, Answer("You are welcome.", None))
    # The question usually follows the greeting, and is not a second try.
    if read.labels == {"greeting"} and turn.visitor != "email" and not turn.memory.get("greeted"):
        return Answer(f"Hello! {SIGN_IN if turn.visitor else HELP}", None, greeted=True)
    unclear = Wish("", [text[: reading.MAX_SENTENCE]])
    article = answers.from_an_article(turn, unclear) if "?" in text else None
    return article or _not_understood(turn, unclear)


def _not_understood(turn: Turn, wish: Wish) -> Answer:
    if turn.visitor:
        return _ask_to_sign_in(turn)
    opening = "I cannot help with that myself." if wish.intent else NOT_FOLLOWED
    return ask_what_for(turn, opening, wish)


def _ask_to_sign_in(turn: Turn) -> Answer:
    turn.waiting = []
    if turn.visitor == "email":
        return hand_off(turn, "This email is not from the address of any one customer.")
    if turn.memory.get("told_to_sign_in"):
        return hand_off(turn, "A visitor needs more than the help articles, and has not signed in.")
    return Answer(SIGN_IN, told_to_sign_in=True)


def _take_picture(turn: Turn, text: str, read: Reading) -> Answer | None:
    """Go on with the request that it is for. None if the words have to be read as usual."""
    if read.labels & {"person", "exchange", "withdraw"} or phrases.NO_REFUND.search(text):
        return None
    numbers = [number.lstrip("#").casefold() for number in phrases.ORDER_NUMBER.findall(text)]
    if turn.unfinished and turn.confirm:
        name, arguments = turn.unfinished
        if not numbers or arguments["order_id"].lstrip("#").casefold() in numbers:
            # The call becomes an offer, which ends the turn. Only a refusal comes back here.
            result_of(turn, turn.call(name, arguments))
    asks = read.labels & {*CHANGES, *reading.QUESTIONS, *FOR_STAFF} or "?" in text
    if asks or "asked" in turn.memory:
        return None
    return Answer(f"{THANKS_FOR_PICTURE} {HELP}")


def _take_yes(turn: Turn, text: str) -> Answer:
    memory = turn.memory
    tool, arguments = memory.get("tool", "refund"), memory.get("offer")
    if not arguments and turn.waiting and "offered" not in memory and "asked" not in memory:
        # It is a yes to going on with a request whose offer has yet to be made.
        return Answer("", None)
    if not arguments:
        return _yes_to_nothing(turn, text)
    # Ask again after "Ok, thanks", or a yes that was written before the quote or days later.
    stale = (turn.today.toordinal() if turn.today else 0) > memory["offered_on"] + 1
    unclear = phrases.may_be_goodbye(text) or turn.question.data.get("early") or stale
    quote = memory["quote"] if tool == "refund" else preview(turn, tool, arguments)
    if unclear or quote != memory["quote"]:
        return offer(turn, quote, tool, arguments, memory.get("wish"))
    if tool == "refund":
        return returns.refund(turn, arguments)
    result_of(turn, turn.call(tool, arguments), tool)
    # The ledger's statement follows, and says how far it has got.
    return Answer("Thank you for confirming.", True)


def _yes_to_nothing(turn: Turn, text: str) -> Answer:
    if phrases.may_be_goodbye(text) or (turn.memory.get("served") and len(text.split()) == 1):
        return Answer(
            "You are welcome." if "thank" in text.lower() else "Is there anything else?", None
        )
    if turn.visitor:
        return _ask_to_sign_in(turn)
    return ask_what_for(turn, "There is no quote waiting for a yes.", Wish("", []))
