import json

import pytest

from tests.mail.conftest import mail_server, smtp  # noqa: F401
from tests.support.servers import serving
from tests.support.shop import signed_in, work
from tests.support.subscriber import Subscriber

SECRET = "T000/B000/s3cret"


class Channel(Subscriber):
    @property
    def texts(self):
        return [json.loads(request.body)["text"] for request in self.requests]

    def take(self, *topics):
        assert signed_in("admin").post("/notices/slack", {"topics": topics}).status_code == 302


@pytest.fixture
def channel(db, settings):
    with serving(Channel()) as stand_in:
        settings.SLACK_URL = f"{stand_in.url}/services/{SECRET}"
        settings.SLACK_ALLOW_PRIVATE = True
        yield stand_in


@pytest.fixture
def mail(mail_server):  # noqa: F811
    """Sends what is due, and gives the messages since the last call."""

    def sent():
        work()
        messages, mail_server.messages = mail_server.messages, []
        return sorted(messages, key=lambda message: message["to"])

    with mail_server.listening():
        yield sent
