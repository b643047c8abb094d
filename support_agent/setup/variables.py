"""The environment variables of each outside service. Pages say only whether each is set."""

import os
from urllib.parse import unquote, urlsplit

from django.utils.crypto import salted_hmac

from support_agent.settings.environment import text

VARIABLES = {
    "shopify": {
        "SHOPIFY_SHOP": "The store’s domain, like example.myshopify.com",
        "SHOPIFY_CLIENT_ID": "The app’s id",
        "SHOPIFY_CLIENT_SECRET": "The app’s secret, which also checks its webhooks",
        "SHOPIFY_ACCESS_TOKEN": "Only for an older app, in place of the id",
    },
    "stripe": {
        "STRIPE_API_KEY": "It must write refunds, and read charges, payment intents and disputes",
    },
    "model": {
        "SUPPORT_AGENT_MODEL": "rules, anthropic, anthropic:MODEL, openai:MODEL or text:MODEL",
        "ANTHROPIC_API_KEY": "For Claude",
        "OPENAI_API_KEY": "For OpenAI, or a compatible server that wants a key",
        "OPENAI_BASE_URL": "For a compatible server, such as Ollama",
    },
    "mailbox": {
        "MAILBOX_URL": "Like imaps://user:password@host/INBOX",
        "MAIL_OAUTH_TOKEN_URL": "Only if the mailbox takes OAuth in place of a password",
        "MAIL_OAUTH_CLIENT_ID": "With OAuth, the app’s id",
        "MAIL_OAUTH_CLIENT_SECRET": "With OAuth, the app’s secret",
        "MAIL_OAUTH_REFRESH_TOKEN": "With OAuth, if the app acts for a user",
        "ANYMAIL_WEBHOOK_SECRET": "Only if a mail provider posts your mail here instead",
    },
    "sending": {
        "EMAIL_URL": "Like smtp+tls://user:password@host:587, or anymail://postmark",
        "SUPPORT_AGENT_FROM_EMAIL": "The sender, to which customers reply",
        "SUPPORT_AGENT_URL": "This server’s public address, for links in emails",
    },
    "widget": {
        "SUPPORT_AGENT_URL": "This server’s public address",
        "SUPPORT_AGENT_CHAT_ORIGINS": "Your sites, like https://shop.example.com, with commas",
        "SUPPORT_AGENT_CHAT_SECRETS": "Only if your site signs its customers in to the chat",
    },
}
# The variables that a check depends on, besides those that its page lists.
RELATED = {
    "shopify": ("SHOPIFY_",),
    "stripe": ("STRIPE_",),
    "model": ("ANTHROPIC_", "OPENAI_", "SUPPORT_AGENT_OPENAI_"),
    "mailbox": ("MAIL_OAUTH_",),
    "sending": ("MAIL_OAUTH_", "ANYMAIL_"),
}
SECRET_ENDINGS = ("_KEY", "_SECRET", "_TOKEN")
# A shorter value, such as a local server's dummy key, would be found inside ordinary words.
MIN_SECRET = 8


def listed(service: str) -> list[tuple[str, str, bool]]:
    """Each variable's name, its meaning, and whether it is set."""
    return [(name, meaning, bool(text(name))) for name, meaning in VARIABLES[service].items()]


def fingerprint(service: str) -> str:
    values = repr(sorted(_values(service).items()))
    return salted_hmac("setup.variables", values, algorithm="sha256").hexdigest()


def without_secrets(message: str, service: str) -> str:
    """An outside service's error can quote the key that it was sent."""
    for name, value in _values(service).items():
        secret = value if name.endswith(SECRET_ENDINGS) else _password_in(value)
        if len(secret) >= MIN_SECRET:
            message = message.replace(secret, f"[{name}]")
    return message


def _values(service: str) -> dict[str, str]:
    related = [name for name in os.environ if name.startswith(RELATED[service])]
    return {name: text(name) for name in [*VARIABLES[service], *related]}


def _password_in(url: str) -> str:
    try:
        return unquote(urlsplit(url).password or "")
    except ValueError:
        return ""
