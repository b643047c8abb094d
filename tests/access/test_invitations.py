from logging.config import DictConfigurator

import pytest
from django.contrib.auth.models import User
from django.test import Client

from support_agent.access.models import Invitation
from tests.access.acting import accept, invite, is_signed_in, link_in, logged
from tests.support.shop import at_once, every_stored_text, faults, later, signed_in, user

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def admin():
    return signed_in("admin")


@pytest.fixture
def link(admin):
    return link_in(invite(admin).text)


def test_an_emailed_invitation_makes_an_account_with_its_role_and_limits(admin, mailboxes):
    page = invite(admin, "bo@example.com", "approver", ("usd", "250"))
    [message], client = mailboxes.messages, Client()

    accept(link_in(message.get_content()), client=client)

    assert page.url == "/people/invitations"
    assert message["to"] == "bo@example.com"
    assert is_signed_in(client)
    assert user("bo").email == "bo@example.com"
    assert logged("user.added")[-1] == {"name": "bo", "role": "approver"}
    assert logged("user.changed")[-1]["limits"] == {"USD": "250.00"}
    assert faults() == []


def test_without_mail_the_link_is_shown_once_and_not_stored(admin):
    page = invite(admin)
    link = link_in(page.text)

    assert "Email is not set up." in page.text
    assert "no-store" in page["Cache-Control"]
    assert link not in admin.get("/people/invitations").text
    assert link.rpartition("/")[2] not in every_stored_text()
    assert accept(link).url == "/"


def test_the_link_is_shown_when_the_mail_server_refuses(admin, mailboxes):
    mailboxes.refused_addresses = {"bo@example.com"}
    page = invite(admin)

    assert "refused the address" in page.text
    assert accept(link_in(page.text)).url == "/"


def test_opening_the_link_does_not_use_it_but_accepting_does(link):
    assert Client().get(link).status_code == 200
    accept(link)

    assert "has already been used" in accept(link, "cy").text
    assert not User.objects.filter(username="cy").exists()


def test_an_expired_invitation_says_so(link):
    with later(days=7, minutes=1):
        assert "has expired" in Client().get(link).text
        assert accept(link).status_code == 410


def test_a_mistyped_link_says_so(link):
    assert "whole link" in Client().get(link[:-1]).text


def test_a_withdrawn_invitation_says_so(admin, link):
    admin.post(f"/people/invitations/{Invitation.objects.get().pk}/withdraw")

    assert "was withdrawn" in accept(link).text
    assert logged("user.invitation_withdrawn")[0]["email"] == "bo@example.com"


def test_a_new_link_ends_the_earlier_one(admin, link):
    newer = link_in(admin.post(f"/people/invitations/{Invitation.objects.get().pk}/again").text)

    assert accept(link).status_code == 410
    assert accept(newer).url == "/"


def test_an_invitation_ends_with_its_senders_role(link):
    user("admin").groups.clear()
    assert accept(link).status_code == 410


def test_a_mistake_names_its_field_and_keeps_the_invitation(link):
    weak = Client().post(link, {"username": "bo", "password1": "short", "password2": "short"})

    assert "too short" in weak.text
    assert 'value="bo"' in weak.text
    assert "Name: A user with that username already exists" in accept(link, "ADMIN").text
    assert "Password: This field is required" in Client().post(link, {"username": "bo"}).text
    assert accept(link).url == "/"


def test_someone_who_has_an_account_is_not_invited(admin):
    page = invite(admin, "Admin@example.com")

    assert "Email: admin already has this address" in page.text
    assert not Invitation.objects.exists()


@pytest.mark.postgresql
def test_two_people_cannot_use_one_invitation_at_once(link):
    at_once([lambda name=name: accept(link, name) for name in ("bo", "cy", "di")])
    assert User.objects.filter(email="bo@example.com").count() == 1


def test_an_invitation_ends_once_its_address_has_an_account(link):
    user("bo", "approver")
    assert "already has this address" in accept(link, "bo2").text
    assert not User.objects.filter(username="bo2").exists()


@pytest.mark.parametrize("path", ["/invitations/{}", "/sign-in/reset/1/{}"])
def test_the_servers_log_hides_a_secret_link(link, path, caplog, settings):
    secret = link.rpartition("/")[2]
    Client(enforce_csrf_checks=True).post(path.format(secret))
    logging_setup = DictConfigurator(settings.LOGGING)
    formatter = logging_setup.configure_formatter(settings.LOGGING["formatters"]["text"])

    written = "".join(map(formatter.format, caplog.records))

    assert "[hidden]" in written
    assert secret not in written
