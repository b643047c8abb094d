"""The sentences for entries about sign-ins, accounts and tokens."""

import json

from support_agent.conversations.sentences.wording import Sentence, Writer
from support_agent.llm.types import Json

TEMPLATES: dict[str, str] = {
    "user.signed_in": "{who} signed in.",
    "user.signed_out": "{who} signed out.",
    "user.invited": "{who} invited {email}, as {role}.",
    "user.invitation_withdrawn": "{who} withdrew the invitation of {email}.",
    "user.invitation_accepted": "{who} accepted the invitation of {email}.",
    "user.second_factor_added": "{who} turned on their second factor.",
    "user.second_factor_removed": "{who} turned off their second factor.",
    "user.recovery_codes_replaced": "{who} replaced their recovery codes.",
    "user.sso_connected": "{who} connected their account at {provider}.",
    "user.sso_disconnected": "{who} disconnected their single sign-on.",
    "user.renamed": "{who} renamed the user {was} to {name}.",
    "token.added": "{who} added token {token}, with the role {role}.",
    "token.revoked": "{who} revoked token {token}.",
}
# By a word in the entry's `changes`.
NOTES = {
    "password": "New password.",
    "email": "New email address.",
    "second_factor_reset": "Second factor reset.",
    "second_factor_required": "Now needs a second factor.",
}


def _user_added(who: str, content: Json) -> Sentence:
    role = f", as {content['role']}" if "role" in content else ""
    token = f", with token {content['token']}" if "token" in content else ""
    return Sentence(f"{who} added the user {content['name']}{role}{token}.")


def _user_changed(who: str, content: Json) -> Sentence:
    roles, state = ", ".join(content["roles"]) or "none", "" if content["active"] else " Inactive."
    changes = json.dumps(content["changes"]).lower()
    notes = "".join(f" {note}" for word, note in NOTES.items() if word in changes)
    amounts = [f"{amount} {code}" for code, amount in sorted(content.get("limits", {}).items())]
    limits = f" Approves up to {', '.join(amounts)}." if amounts else ""
    return Sentence(
        f"{who} changed the user {content['name']}. Roles: {roles}.{state}{limits}{notes}"
    )


def _sign_in_failed(who: str, content: Json) -> Sentence:
    why = ": the code of the second factor was wrong" if content.get("wrong") == "code" else ""
    return Sentence(f"Someone failed to sign in as {content['name']}{why}.")


def _password_changed(who: str, content: Json) -> Sentence:
    how = ", with a link sent by email" if content.get("by_email") else ""
    return Sentence(f"{who} changed their password{how}.")


def _second_factor_rule(who: str, content: Json) -> Sentence:
    act = "now requires" if content["required"] else "no longer requires"
    return Sentence(f"{who} {act} a second factor of those who approve money.")


WRITERS: dict[str, Writer] = {
    "user.added": _user_added,
    "user.changed": _user_changed,
    "user.sign_in_failed": _sign_in_failed,
    "user.password_changed": _password_changed,
    "user.second_factor_rule": _second_factor_rule,
}
