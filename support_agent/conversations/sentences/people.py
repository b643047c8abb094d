"""The sentences for entries about sign-ins, accounts and tokens."""

import json

from support_agent.conversations.sentences.wording import Sentence, Writer
from support_agent.llm.types import Json

TEMPLATES: dict[str, str] = {
    "user.signed_in": "{who} signed in.",
    "user.signed_out": "{who} signed out.",
    "user.sign_in_failed": "Someone failed to sign in as {name}.",
    "user.password_changed": "{who} changed their password.",
    "user.renamed": "{who} renamed the user {was} to {name}.",
    "token.added": "{who} added token {token}, with the role {role}.",
    "token.revoked": "{who} revoked token {token}.",
}


def _user_added(who: str, content: Json) -> Sentence:
    role = f", as {content['role']}" if "role" in content else ""
    token = f", with token {content['token']}" if "token" in content else ""
    return Sentence(f"{who} added the user {content['name']}{role}{token}.")


def _user_changed(who: str, content: Json) -> Sentence:
    roles, state = ", ".join(content["roles"]) or "none", "" if content["active"] else " Inactive."
    password = " New password." if "password" in json.dumps(content["changes"]).lower() else ""
    return Sentence(f"{who} changed the user {content['name']}. Roles: {roles}.{state}{password}")


WRITERS: dict[str, Writer] = {
    "user.added": _user_added,
    "user.changed": _user_changed,
}
