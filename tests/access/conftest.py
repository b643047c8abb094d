import pytest

from tests.console.conftest import browser, complaints  # noqa: F401
from tests.mail.conftest import mail_server  # noqa: F401


@pytest.fixture(autouse=True)
def no_mail(settings):
    """As on a new install. pytest-django would put an outbox in memory in its place."""
    settings.EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"


@pytest.fixture
def mailboxes(mail_server):  # noqa: F811
    with mail_server.listening():
        yield mail_server
