import json
import re

import pytest
from django.test import Client

from audit import log
from audit.models import Entry
from tests.support.product import output_of
from tests.support.shop import Api, every_stored_text, signed_in, user

pytestmark = pytest.mark.usefixtures("db")


def secret_in(page):
    return re.search(r'id="token">([^<]+)', page.text)[1]


def works(secret):
    answer = Client().get("/api/v1/refunds", headers={"Authorization": f"Bearer {secret}"})
    return answer.status_code == 200


def test_a_token_is_shown_once_and_logged_in_its_makers_name():
    ann = signed_in("staff", "ann")
    page = ann.post("/tokens", {"owner": user("ann").pk, "role": "staff"})
    secret = secret_in(page)

    assert works(secret)
    assert "no-store" in page["Cache-Control"]
    assert secret not in ann.get("/tokens").text
    assert secret not in every_stored_text()
    assert Entry.objects.get(kind="token.added").actor == log.actor_of(user("ann").pk)


@pytest.mark.parametrize("way", ["page", "command"])
def test_rotating_replaces_a_token_once(way):
    old, admin = Api("staff").credentials, signed_in("admin")
    key = old.user.tokens.get().pk
    if way == "page":
        new = secret_in(admin.post(f"/tokens/{key}/rotate"))
    else:
        new = json.loads(output_of("token", "rotate", key, "--json"))["token"]

    assert works(new)
    assert not works(old.token)
    assert "already revoked" in admin.post(f"/tokens/{key}/rotate", follow=True).text


def test_people_revoke_their_own_tokens_and_touch_nobody_elses():
    own, other, ann = Api("staff", "ann"), Api("admin", "bo"), signed_in("staff", "ann")
    theirs = user("bo").tokens.get()

    assert theirs.hint not in ann.get("/tokens").text
    assert ann.post(f"/tokens/{theirs.pk}/rotate").status_code == 404
    assert ann.post(f"/tokens/{theirs.pk}/revoke").status_code == 404
    assert "Owner: Select" in ann.post("/tokens", {"owner": theirs.user_id, "role": "staff"}).text
    ann.post(f"/tokens/{user('ann').tokens.get().pk}/revoke")
    assert not works(own.credentials.token)
    assert works(other.credentials.token)


def test_a_token_cannot_outrank_its_owner():
    page = signed_in("staff").post("/tokens", {"owner": user().pk, "role": "admin"})
    assert "may not do all that the role admin may" in page.text


def test_a_program_gets_a_token_and_no_password():
    admin, form = signed_in("admin"), {"username": "helpdesk", "role": "staff"}

    assert works(secret_in(admin.post("/tokens/program", form)))
    assert not user("helpdesk").has_usable_password()
    assert "Name: A user with that username" in admin.post("/tokens/program", form).text
