"""One request to a Slack-compatible incoming webhook. No error here repeats its address."""

import ssl
from http import HTTPStatus

import httpx2
from django.conf import settings

from orders.database import release_connection
from orders.work import call_within
from support_agent.mail.notices import Message
from support_agent.webhooks import addresses

VARIABLE = "SUPPORT_AGENT_SLACK_URL"
PRIVATE_HINT = "To allow that, set SUPPORT_AGENT_SLACK_ALLOW_PRIVATE=1."
DEADLINE_SECONDS = 15
CONNECT_SECONDS = 5
LONGEST_WAIT = 3600
# Slack splits a message that is longer than 4,000 characters.
MAX_TEXT = 3500
# Slack's own markup needs only the first three. The zero-width spaces are for services such as
# Mattermost, which also act on a plain @channel and on Markdown's links.
ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "]": "]\u200b"})


class NotPosted(Exception):
    def __init__(self, reason: str, *, final: bool = False, wait: float = 0) -> None:
        super().__init__(reason)
        # Whether trying again is of no use, and else how long the receiver asks us to wait.
        self.final, self.wait = final, wait


def address_problem() -> str:
    """What is wrong with the address that is set, as far as shows without DNS."""
    if not settings.SLACK_URL:
        return f"{VARIABLE} is not set."
    for allow_private, problem in (
        (True, f"{VARIABLE} must be like https://hooks.slack.com/services/…"),
        (settings.SLACK_ALLOW_PRIVATE, f"{VARIABLE} is private or plain http. {PRIVATE_HINT}"),
    ):
        try:
            addresses.check_url(settings.SLACK_URL, allow_private=allow_private)
        except addresses.Refused:
            return problem
    return ""


def post(message: Message) -> None:
    """Raises NotPosted."""
    if problem := address_problem():
        raise NotPosted(problem)
    release_connection()
    timeout = httpx2.Timeout(DEADLINE_SECONDS, connect=CONNECT_SECONDS)
    # Without `trust_env`, no proxy is used. One would resolve the name again, unchecked.
    client = httpx2.Client(verify=ssl.create_default_context(), timeout=timeout, trust_env=False)
    try:
        with client:
            response = call_within(DEADLINE_SECONDS, lambda: _request(client, _body(message)))
    except addresses.Refused:
        raise NotPosted(f"{VARIABLE} leads to a private address. {PRIVATE_HINT}") from None
    except (httpx2.HTTPError, OSError, UnicodeError) as error:
        raise NotPosted(f"The webhook did not answer: {type(error).__name__}.") from None
    if not response.is_success:
        raise _refusal(response)


def _body(message: Message) -> dict[str, object]:
    """Comments are left out: they may name a customer, and no erasure reaches a channel."""
    text = "\n".join([message.subject, *message.lines])
    if len(text) > MAX_TEXT:
        text = f"{text[:MAX_TEXT]}…"
    text = f"{text}\n{settings.PUBLIC_URL}{message.page}".translate(ESCAPES)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _request(client: httpx2.Client, body: dict[str, object]) -> httpx2.Response:
    url = httpx2.URL(settings.SLACK_URL)
    headers = {"host": url.netloc.decode(), "user-agent": "support-agent"}
    tls = {"sni_hostname": url.raw_host.decode()}
    checked = addresses.resolve(url, allow_private=settings.SLACK_ALLOW_PRIVATE)
    while True:
        target = url.copy_with(host=checked.pop(0))
        try:
            # Streamed, so that the answer's body is never read.
            with client.stream("POST", target, json=body, headers=headers, extensions=tls) as got:
                return got
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            if not checked:
                raise


def _refusal(response: httpx2.Response) -> NotPosted:
    status, wait = response.status_code, response.headers.get("retry-after", "").strip()
    reason = f"The webhook answered HTTP {status}."
    if response.is_server_error or status in (
        HTTPStatus.REQUEST_TIMEOUT,
        HTTPStatus.TOO_MANY_REQUESTS,
    ):
        return NotPosted(reason, wait=min(float(wait), LONGEST_WAIT) if wait.isdecimal() else 0)
    return NotPosted(f"{reason} Check {VARIABLE}, and that its channel exists.", final=True)
