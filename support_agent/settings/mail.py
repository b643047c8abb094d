"""The mailbox that is read, and the way that mail goes out."""

import os
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from support_agent.mail.accounts import Account, is_loopback
from support_agent.settings.environment import number, text


def mailbox_account(url: str, *, oauth: bool) -> Account:
    try:
        parts = urlsplit(url)
        tls, port = parts.scheme == "imaps", parts.port
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("imap", "imaps") or not (parts.hostname and parts.username):
        raise ImproperlyConfigured(
            "MAILBOX_URL must be like imaps://user:password@host/INBOX. In the user and the "
            "password, write / as %2F, ? as %3F, # as %23 and % as %25."
        )
    if not (tls or is_loopback(parts.hostname)):
        raise ImproperlyConfigured("MAILBOX_URL must start with imaps://, except on loopback.")
    if not (parts.password or oauth):
        raise ImproperlyConfigured("MAILBOX_URL needs a password, or else MAIL_OAUTH_TOKEN_URL.")
    return Account(
        host=parts.hostname,
        port=port or (993 if tls else 143),
        tls=tls,
        user=unquote(parts.username),
        folder=unquote(parts.path.strip("/")) or "INBOX",
        password=unquote(parts.password or ""),
    )


def oauth_client() -> dict[str, str]:
    names = ("token_url", "client_id", "client_secret", "refresh_token", "scope")
    given = {name: value for name in names if (value := text(f"MAIL_OAUTH_{name.upper()}"))}
    if not given:
        return {}
    grants = {"client_secret", "refresh_token"} & given.keys()
    if not (grants and {"token_url", "client_id"} <= given.keys()):
        raise ImproperlyConfigured(
            "OAuth needs MAIL_OAUTH_TOKEN_URL, MAIL_OAUTH_CLIENT_ID, and MAIL_OAUTH_CLIENT_SECRET "
            "or MAIL_OAUTH_REFRESH_TOKEN."
        )
    parts = urlsplit(given["token_url"])
    if not (parts.scheme == "https" or is_loopback(parts.hostname or "")):
        raise ImproperlyConfigured("MAIL_OAUTH_TOKEN_URL must start with https://.")
    return given


def sending_settings(url: str, *, oauth: bool) -> dict[str, Any]:
    if url.startswith("anymail://"):
        _require_anymail()
        provider = url.removeprefix("anymail://").strip("/")
        if not (provider.isidentifier() and find_spec(f"anymail.backends.{provider}")):
            raise ImproperlyConfigured("EMAIL_URL must name a provider, like anymail://postmark.")
        return {"EMAIL_BACKEND": f"anymail.backends.{provider}.EmailBackend"}
    try:
        found: dict[str, Any] = environ.Env.email_url_config(url)
    except (ValueError, ImproperlyConfigured):
        raise ImproperlyConfigured(
            "EMAIL_URL must be like smtp+tls://user:password@host:587 or anymail://postmark."
        ) from None
    if oauth and found["EMAIL_HOST_USER"] and not found["EMAIL_HOST_PASSWORD"]:
        tls = found.get("EMAIL_USE_TLS") or found.get("EMAIL_USE_SSL")
        if not (tls or is_loopback(found["EMAIL_HOST"])):
            raise ImproperlyConfigured("With OAuth, EMAIL_URL must start with smtp+tls://.")
        found["EMAIL_BACKEND"] = "support_agent.mail.oauth.EmailBackend"
    return found


def _require_anymail() -> None:
    if not find_spec("anymail"):
        raise ImproperlyConfigured("Install this package with its `anymail` extra.")


MAIL_OAUTH = oauth_client()
_URL = text("MAILBOX_URL")
MAILBOX = mailbox_account(_URL, oauth=bool(MAIL_OAUTH)) if _URL else None
MAILBOX_SECONDS = number("SUPPORT_AGENT_MAILBOX_SECONDS", 10)

vars().update(sending_settings(text("EMAIL_URL", "dummymail://"), oauth=bool(MAIL_OAUTH)))
DEFAULT_FROM_EMAIL = text("SUPPORT_AGENT_FROM_EMAIL", "support-agent@localhost")
EMAIL_TIMEOUT = 20
AUTOMATIC_EMAILS_PER_HOUR = int(number("SUPPORT_AGENT_AUTOMATIC_EMAILS_PER_HOUR", 100))

# A Slack-compatible incoming webhook for notices to staff. Whoever has the address can post.
SLACK_URL = text("SUPPORT_AGENT_SLACK_URL")
_PRIVATE = text("SUPPORT_AGENT_SLACK_ALLOW_PRIVATE", "0")
if _PRIVATE not in ("0", "1"):
    raise ImproperlyConfigured("SUPPORT_AGENT_SLACK_ALLOW_PRIVATE must be 1 or 0.")
SLACK_ALLOW_PRIVATE = _PRIVATE == "1"

ANYMAIL = {
    name.removeprefix("ANYMAIL_"): text(name) for name in os.environ if name.startswith("ANYMAIL_")
}
if ANYMAIL.get("WEBHOOK_SECRET"):
    _require_anymail()
    if not all(ANYMAIL["WEBHOOK_SECRET"].partition(":")):
        raise ImproperlyConfigured("ANYMAIL_WEBHOOK_SECRET must be like user:password.")
# Room for the largest message that is read, inside a provider's JSON.
MAX_PROVIDER_BODY_BYTES = 50_000_000
