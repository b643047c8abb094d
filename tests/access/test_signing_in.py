import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.access.acting import (
    PASSWORD,
    is_signed_in,
    link_in,
    logged,
    past_the_password,
    with_password,
)
from tests.access.test_accounts import NEW, sign_in
from tests.support.second_factor import enrol
from tests.support.shop import later

pytestmark = pytest.mark.usefixtures("db")


def ask_for_reset(email="ann@example.com"):
    return Client().post("/sign-in/reset", {"email": email}, follow=True)


def reset(message):
    client = Client()
    form_page = client.get(link_in(message.get_content())).url
    client.post(form_page, {"password1": NEW, "password2": NEW})
    return client


def test_an_address_signs_in_like_the_name_and_shares_its_count_of_failures():
    with_password("ann", "staff")
    assert sign_in("Ann@Example.com", PASSWORD) == 302

    for name in ["ann", "ann@example.com"] * 2:
        sign_in(name, "wrong")

    assert sign_in("ANN@example.com", "wrong") == 429
    assert sign_in("ann", PASSWORD) == 429


def test_names_that_differ_only_in_case_both_sign_in():
    with_password("ann", "staff")
    User.objects.create_user("Ann", password=NEW)

    assert sign_in("ann", PASSWORD) == 302
    assert sign_in("Ann", NEW) == 302


def test_wrong_passwords_from_elsewhere_lock_nobody_out():
    with_password("admin")
    for _ in range(6):
        Client(REMOTE_ADDR="127.0.0.9").post("/sign-in", {"username": "admin", "password": "no"})
    assert sign_in("admin", PASSWORD) == 302


def test_a_reset_link_sets_a_password_once_and_ends_other_sessions(mailboxes):
    elsewhere = past_the_password("ann", "staff")
    ask_for_reset("ANN@example.com")
    [message] = mailboxes.messages

    client = reset(message)

    assert not is_signed_in(client)
    assert not is_signed_in(elsewhere)
    assert "already been used" in Client().get(link_in(message.get_content())).text
    assert sign_in("ann", NEW) == 302
    assert logged("user.password_changed") == [{"by_email": True}]


def test_a_reset_link_expires(mailboxes):
    with_password("ann", "staff")
    ask_for_reset()
    with later(minutes=61):
        assert "has expired" in Client().get(link_in(mailboxes.messages[0].get_content())).text


def test_a_reset_does_not_skip_or_block_the_second_factor(mailboxes):
    with_password("ann", "staff")
    ask_for_reset()
    enrol(past_the_password("ann"))
    ask_for_reset()

    client = reset(mailboxes.messages[-1])

    assert client.post("/sign-in", {"username": "ann", "password": NEW}).url == "/sign-in/code"


@pytest.mark.parametrize("now", [{"email": "new@example.com"}, {"is_active": 0}, {"password": "!"}])
def test_only_the_present_address_of_someone_with_a_password_gets_mail(mailboxes, now):
    with_password("ann", "staff")
    known = ask_for_reset()
    User.objects.update(**now)

    unknown = ask_for_reset()

    assert len(mailboxes.messages) == 1
    assert all("we sent them a link" in page.text for page in (known, unknown))


def test_one_address_gets_five_reset_emails_an_hour(mailboxes):
    with_password("ann", "staff")
    assert [ask_for_reset().status_code for _ in range(6)] == [200] * 5 + [429]


def test_without_mail_the_reset_page_promises_none():
    assert "Ask an administrator" in ask_for_reset().text
