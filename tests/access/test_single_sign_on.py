import httpx2
import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from support_agent.settings.sign_in import single_sign_on
from tests.access.acting import (
    PASSWORD,
    accept,
    invite,
    is_signed_in,
    link_in,
    logged,
    past_the_password,
    require_second_factor,
    with_password,
)
from tests.support import servers
from tests.support.openid_provider import OpenIDProvider
from tests.support.second_factor import code_for, enrol
from tests.support.shop import fresh, later, signed_in, user

pytestmark = pytest.mark.usefixtures("db")


def configure(env, monkeypatch, settings):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    settings.SINGLE_SIGN_ON = single_sign_on()
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [settings.SINGLE_SIGN_ON]}}


@pytest.fixture
def provider(monkeypatch, settings):
    with servers.serving(OpenIDProvider()) as stand_in:
        configure(stand_in.env, monkeypatch, settings)
        yield stand_in


def way_back(leaving):
    return httpx2.get(leaving.context["address"]).headers["location"]


def through_provider(path="/sign-in/sso", form=None, client=None):
    client = client or Client()
    client.answer = client.get(way_back(client.post(path, form)))
    return client


def join(admin=None):
    link = link_in(invite(admin or signed_in("admin")).text)
    return through_provider(link, {"username": "bo", "with_provider": "yes"})


def test_an_invited_person_joins_and_later_signs_in(provider):
    assert is_signed_in(join())
    provider.claims["email"] = "renamed@example.com"

    again = through_provider(form={"next": "/orders"})

    assert again.answer.url == "/orders"
    assert is_signed_in(again)
    assert not user("bo").has_usable_password()
    assert user("bo").email == "bo@example.com"
    assert logged("user.sso_connected") == [{"provider": "Acme ID"}]


def test_nobody_gets_an_account_without_the_invitations_link(provider):
    invite(signed_in("admin"), provider.claims["email"])

    assert "not connected to anyone" in through_provider().answer.text
    assert User.objects.count() == 1


def test_a_verified_email_claim_opens_no_account_and_wipes_no_password(provider):
    bo = with_password("bo", "admin")

    assert not is_signed_in(through_provider())
    assert fresh(bo).check_password(PASSWORD)


def test_an_invitation_used_meanwhile_makes_no_second_account(provider):
    link, client = link_in(invite(signed_in("admin")).text), Client()
    leaving = client.post(link, {"username": "cy", "with_provider": "yes"})
    accept(link)

    assert "already been used" in client.get(way_back(leaving)).text
    assert not User.objects.filter(username="cy").exists()


def test_someone_with_a_password_connects_and_disconnects(provider):
    ann = through_provider("/account/sso", client=past_the_password("ann", "staff"))
    assert is_signed_in(through_provider())
    assert user("ann").check_password(PASSWORD)

    ann.post("/account/sso/disconnect")

    assert not is_signed_in(through_provider())


def test_connecting_from_an_old_session_takes_the_password_first(provider):
    ann = past_the_password("ann", "staff")
    with later(minutes=6):
        asked = ann.post("/account/sso").url
        assert asked.startswith("/account/confirm")
        assert "Taking you to Acme ID" in ann.post(asked, {"password": PASSWORD}).text


def test_one_account_at_the_provider_is_one_person(provider):
    join()
    ann = through_provider("/account/sso", client=past_the_password("ann", "staff"))
    assert "already connected" in ann.answer.text


def test_the_only_way_in_cannot_be_disconnected(provider):
    assert "only way" in join().post("/account/sso/disconnect", follow=True).text


def test_the_second_factor_is_required_and_asked_for_all_the_same(provider):
    bo = join(require_second_factor())
    assert not is_signed_in(bo)
    with later(minutes=10):
        key = enrol(bo)

    with later(minutes=20):
        again = through_provider()

        assert again.answer.url == "/sign-in/code"
        again.post("/sign-in/code", {"code": code_for(key)})
        assert is_signed_in(again)


def test_a_disabled_person_is_refused(provider):
    join()
    User.objects.filter(username="bo").update(is_active=False)
    assert "is disabled" in through_provider().answer.text


@pytest.mark.parametrize("claim", [{"iss": "https://other.example"}, {"aud": "x"}, {"exp": 1}])
def test_a_token_that_is_not_for_us_is_refused(provider, claim):
    join()
    provider.claims |= claim
    assert "was not valid" in through_provider().answer.text


def test_the_same_subject_at_another_issuer_is_someone_else(provider, monkeypatch, settings):
    join()
    with servers.serving(OpenIDProvider()) as other:
        configure(other.env, monkeypatch, settings)
        assert "not connected to anyone" in through_provider().answer.text


def test_the_way_back_works_only_in_the_browser_that_left(provider):
    join()
    assert Client().get(way_back(Client().post("/sign-in/sso"))).status_code == 400


def test_declining_at_the_provider_says_so(provider):
    provider.declines = True
    assert "cancelled" in through_provider().answer.text


def test_a_provider_that_is_down_says_so_on_the_way_out_and_back(provider):
    client = Client()
    back = way_back(client.post("/sign-in/sso"))
    provider.is_down = True

    assert "could not be reached" in client.get(back).text
    assert "could not be reached" in client.post("/sign-in/sso").text


@pytest.mark.parametrize(
    ("issuer", "secret", "cause"),
    [
        ("https://id.example", "", "needs all of"),
        ("http://id.example", "s", "must start with https"),
        ("https://login.microsoftonline.com/common/v2.0", "s", "must name one tenant"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, issuer, secret, cause):
    for name, value in {"ISSUER": issuer, "CLIENT_ID": "id", "CLIENT_SECRET": secret}.items():
        monkeypatch.setenv(f"SUPPORT_AGENT_OIDC_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=cause):
        single_sign_on()
