"""The sentence for each kind of log entry."""

from dataclasses import replace

from audit import log
from audit.chains import parse_object
from audit.rows import Stored
from support_agent.conversations.sentences import integrations, ledger, notices, people, reviewing
from support_agent.conversations.sentences.wording import (
    CONTENT_ERRORS,
    Names,
    Sentence,
    Writer,
    details,
    duration,
    words,
)
from support_agent.llm.loading import RULES
from support_agent.llm.types import Json

CONSENT = "Refunds and actions need the customer's yes"
# {who} is the actor, and any other name is a field of the content.
TEMPLATES = {
    "conversation.confirm_set": f"{CONSENT} from here on.",
    "conversation.closed": "{who} closed the conversation.",
    "conversation.reopened": "{who} reopened the conversation.",
    "conversation.taken_over": "{who} took over from the agent.",
    "conversation.handed_back": "{who} handed back to the agent.",
    "conversation.retried": "{who} had the turn tried again.",
    "conversation.quote_declined": "{who} cancelled the quote.",
    "conversation.noted": "{who} left a note for colleagues.",
    "conversation.event_received": "A webhook sent something that needs a person.",
    "conversation.flagged": "A person was needed:",
    "conversation.address_proved": "The visitor signed in, so replies can be emailed to them.",
    "conversation.continued": "They are a customer, and went on in conversation {conversation}.",
    "reply.written": "{who} wrote to the customer:",
    "reply.released": "{who} sent the draft in entry {seq}.",
    "reply.discarded": "{who} discarded the draft in entry {seq}.",
    "reply.retried": "{who} had the reply in entry {seq} sent again.",
    "reply.sent": "The reply in entry {seq} was sent.",
    "reply.failed": "The reply in entry {seq} could not be sent.",
    "reply.bounced": "The reply in entry {seq} bounced.",
    "notice.added": "The agent was told:",
    "call.requested": "{who} asked to call {name}, with no planner.",
    "turn.skipped": "The agent was not asked to answer.",
    "state.changed": "A tool kept something for later calls.",
    "model.nudged": "The agent was getting nowhere, and was told so.",
    "segment.started": "From here the agent works from a summary of the earlier turns.",
    "refund.commented": "{who} commented on refund {refund}.",
    "action.commented": "{who} commented on action {action}.",
    "refund.paid_late": (
        "The gateway paid an attempt of refund {refund} that had been given up. "
        "The customer may have been refunded twice."
    ),
    "refund.part_failed": "One payment of refund {refund} failed while another was still open.",
    "refund.came_back": "The customer's bank sent refund {refund} back, so it is not paid yet.",
    "refund.other_currency": "Refund {refund} went out in another currency than the order's.",
    "gateway.captured": "The gateway reported how much of a payment it had collected.",
    "denial.overridden": "{who} overrode the denial.",
    "gateway.answered": "The gateway answered {status} for payment {key}, as {id}.",
    "gateway.refunded": "The gateway reported a refund made elsewhere, {id}, as {status}.",
    "gateway.disputed": "The gateway reported dispute {id} as {status}.",
    "policy.activated": "{who} activated policy version {version}.",
    "article.added": "{who} added the help article “{title}”:",
    "article.changed": "{who} changed the help article “{title}”:",
    "article.deleted": "{who} deleted the help article “{title}”.",
    "question.dismissed": (
        "{who} took the question in entry {seq} of {conversation} off the unanswered list."
    ),
    "refunds.paused": "{who} paused automatic refunds.",
    "refunds.resumed": "{who} resumed automatic refunds.",
    "shop.supervised": "{who} switched supervised mode on for the live store.",
    "shop.unsupervised": "{who} switched supervised mode off for the live store.",
    "shop.noted": "Request {request} left something for staff to do in the shop:",
    "shop.note_done": "{who} recorded that what request {request} left to do is done:",
    "legal_hold.placed": "{who} placed a legal hold on customer record {customer}.",
    "legal_hold.lifted": "{who} lifted the legal hold on customer record {customer}.",
    **people.TEMPLATES,
    **integrations.TEMPLATES,
    **reviewing.TEMPLATES,
    **notices.TEMPLATES,
}
# Why the model stopped writing.
STOPS = {
    "tool_use": "chose what to call",
    "done": "wrote its answer",
    "paused": "paused",
    "incomplete": "gave an incomplete reply, which was not used",
    "refusal": "declined to answer",
    "context_full": "found the conversation too long",
}


def way_in(entry: Stored | log.Logged, names: Names) -> str:
    """How a message arrived, such as "API token 3 of helpdesk". Empty if the entry does not say."""
    match (entry.content or {}).get("via"):
        case {"token": token, "owner": owner}:
            return f"API token {token} of {names(owner, entry.at)}"
        case {"webhook": name}:
            return f"Webhook {name}"
        case {"email": _}:
            return "Email"
        case {"conversation": _}:
            return "Asked before signing in"
        case {"command": name}:
            return f"Command {name}"
    return ""


def sentence(entry: Stored | log.Logged, names: Names) -> Sentence:
    who, content = names(entry.actor, entry.at), entry.content
    if content is None:
        state = "erased" if isinstance(entry, Stored) and entry.text is None else "unreadable"
        return Sentence(f"{who}: {words(entry.kind)}. The content is {state}.", tone="quiet")
    try:
        if entry.kind in TEMPLATES:
            text = TEMPLATES[entry.kind].format_map({**content, "who": who})
            return Sentence(text, _quote(content), _tone(entry.kind), way_in(entry, names))
        if entry.kind == "conversation.assigned":
            return Sentence(f"{who} assigned it to {names(content['to'] or 'nobody', entry.at)}.")
        if entry.kind == "erased":
            return _erased(who, entry)
        said = WRITERS[entry.kind](who, content)
        return replace(said, tag=said.tag or way_in(entry, names))
    except CONTENT_ERRORS:
        return fallback(who, entry.kind, content)


def fallback(who: str, kind: str, content: Json) -> Sentence:
    """For a kind that this release does not know, or content that is not as expected."""
    facts = details({name: value for name, value in content.items() if name != "text"})
    text = f"{who}: {words(kind)}" + (f" ({facts})." if facts else ".")
    return Sentence(text, _quote({"text": content.get("text")}))


def _quote(content: Json) -> str:
    found = (content.get(name) for name in ("text", "comment", "detail", "reason"))
    return next((text for text in found if isinstance(text, str)), "")


def _tone(kind: str) -> str:
    if kind in ("state.changed", "notice.added"):
        return "quiet"
    return "money" if kind.startswith(("refund.", "action.", "gateway.", "denial.")) else ""


def _erased(who: str, entry: Stored | log.Logged) -> Sentence:
    text = f"Earlier content has been erased. By: {who}."
    # The erased entries are listed in the header, which only the reviewers' pages read.
    if isinstance(entry, Stored):
        text += f" Entries: {len((parse_object(entry.header) or {})['erases'])}."
    return Sentence(text, details(entry.content or {}))


def _opened(who: str, content: Json) -> Sentence:
    consent = f" {CONSENT}." if content.get("confirm") else ""
    return Sentence(f"{who} opened the conversation, by {content['channel']}.{consent}")


def _rated(who: str, content: Json) -> Sentence:
    return Sentence(f"{who} said that it {'helped' if content['helped'] else 'did not help'}.")


def _message(who: str, content: Json) -> Sentence:
    wrote = "asked the agent, unseen by the customer" if content.get("aside") else "wrote"
    if content.get("draft"):
        wrote = "asked for a draft of an answer to"
    if not (call := content.get("call")):
        return Sentence(f"{who} {wrote}:", content["text"], "speech")
    if call.get("pressed"):
        return Sentence(
            f"{who} pressed a button that calls {call['name']}:", content["text"], "speech"
        )
    offer, via = f"offer {call['offer']}", content.get("via", {})
    if not call["agreed"]:
        doubt = "too unclear, early or late" + (", or unproved," if "email" in via else "")
        text = f"{who} wrote this, which was {doubt} to be a yes to {offer}:"
        return Sentence(text, content["text"], "speech")
    if content.get("button"):
        return Sentence(f"{who} confirmed {offer}:", call["agreed"], "speech")
    text = f"{who} wrote “{content['text']}”, which is a yes to {offer}:"
    return Sentence(text, call["agreed"], "speech")


def _turn_started(who: str, content: Json) -> Sentence:
    briefing = content["briefing"]
    return Sentence(f"{who} started a turn.", briefing["text"] if briefing else "", "quiet")


def _model_replied(who: str, content: Json) -> Sentence:
    reply = content["reply"]
    name = "The rules planner" if reply["provider"] == RULES else f"The model {reply['model']}"
    text = f"{name} {STOPS[reply['stop']]}, in {duration(content['ms'])}."
    if reply["stop"] == "incomplete":
        return Sentence(text, reply["text"], "mistake", "Model mistake")
    return Sentence(text, "" if reply["stop"] == "done" else reply["text"], "quiet")


def _model_failed(who: str, content: Json) -> Sentence:
    return Sentence("The model gave no reply.", content["message"], "bad", "Model failure")


def _withheld(who: str, content: Json) -> Sentence:
    text = f"This reply was shown to nobody. {' '.join(content['problems'])}"
    return Sentence(text, content["draft"], "mistake", "Model mistake")


def _turn_ended(who: str, content: Json) -> Sentence:
    result = content["result"]
    if content.get("aside"):
        return Sentence("The answer, for staff only, was:", content["reply"], "speech")
    if result["status"] == "handed_off":
        text = f"A person was needed: {result['reason'].rstrip('.')}. The reply was:"
        return Sentence(text, content["reply"], "speech", "Handed off")
    if offer := content.get("offer"):
        text = f"The reply made offer {offer['id']}, which does nothing without a yes:"
        return Sentence(text, content["reply"], "speech", "Offer")
    return Sentence("The reply was:", content["reply"], "speech")


def _gateway_failed(who: str, content: Json) -> Sentence:
    what = {"no_answer": "gave no answer for", "busy": "was too busy for"}
    text = f"The gateway {what.get(content['failure'], 'refused')} payment {content['key']}."
    return Sentence(text, content["detail"], "bad")


def _resolved(who: str, content: Json) -> Sentence:
    text = f"{who} chose “{words(content['act'])}” for payment {content['key']}."
    return Sentence(text, content["comment"], "money")


def _customer_erased(who: str, content: Json) -> Sentence:
    return Sentence(f"{who} erased a customer's personal data.", details(content))


# The kinds whose sentence needs more than a template.
WRITERS: dict[str, Writer] = {
    "conversation.opened": _opened,
    "conversation.rated": _rated,
    "message.received": _message,
    "turn.started": _turn_started,
    "model.replied": _model_replied,
    "model.failed": _model_failed,
    "reply.withheld": _withheld,
    "turn.ended": _turn_ended,
    **ledger.WRITERS,
    **people.WRITERS,
    **integrations.WRITERS,
    **reviewing.WRITERS,
    **notices.WRITERS,
    "gateway.failed": _gateway_failed,
    "payout.resolved": _resolved,
    "customer.erased": _customer_erased,
}
