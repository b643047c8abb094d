"""Emails that carry a secret link. They are sent at once, so that the link is never stored."""

import logging
from typing import Any

from django.core.mail import EmailMessage
from django.template.loader import render_to_string

from support_agent.mail import transport

logger = logging.getLogger(__name__)


def send(to: str, subject: str, template: str, context: dict[str, Any]) -> str | None:
    """Returns why it was not sent, if it was not."""
    if not transport.is_set_up():
        return "Email is not set up."
    body = render_to_string(template, context)
    message = EmailMessage(subject, body, to=[to], headers={"Auto-Submitted": "auto-generated"})
    try:
        transport.send(message)
    except transport.ERRORS as error:
        problem = transport.describe(error)
        logger.error("The email %r was not sent. %s", subject, problem)
        return problem
    return None
