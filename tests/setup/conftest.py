import pytest
from django.db import connection
from django.test import Client

from tests.console.conftest import browser, complaints, visit  # noqa: F401
from tests.mail.conftest import imap_server, inbox, mail_server  # noqa: F401
from tests.support import servers
from tests.support.shop import signed_in


class Proxy:
    """Stands at the public address, and passes requests on to the product."""

    def __init__(self):
        # A status to answer with, in place of passing the request on.
        self.status = None

    def handle(self, http):
        if self.status:
            return http.answer(self.status, {})
        headers = {
            name: value for name, value in http.headers.items() if "content" not in name.lower()
        }
        answer = Client().post(http.path, http.body, "application/json", headers=headers)
        connection.close()
        return http.answer(answer.status_code, {})


@pytest.fixture
def proxy(settings):
    with servers.serving(Proxy()) as stand_in:
        settings.PUBLIC_URL = stand_in.url
        yield stand_in


@pytest.fixture
def admin(db, proxy):
    return signed_in("admin")
