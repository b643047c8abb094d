import re

import pytest
from django.test import Client
from django.urls import reverse

from support_agent.setup.urls import urlpatterns
from tests.support.shop import signed_in

pytestmark = pytest.mark.any_database


def addresses():
    values = {"int": 999, "slug": "x"}
    for pattern in urlpatterns:
        kinds = re.findall(r"<(\w+):", str(pattern.pattern))
        yield reverse(pattern.name, args=[values[kind] for kind in kinds])


def statuses(client, address):
    return {client.generic(method, address).status_code for method in ("GET", "POST")} - {405}


@pytest.mark.parametrize("role", ["staff", "approver", "auditor"])
def test_only_administrators_get_in(db, role):
    client = signed_in(role)
    for address in addresses():
        assert statuses(client, address) == {403}, address


def test_a_stranger_is_asked_to_sign_in(db):
    for address in addresses():
        assert Client().get(address).url.startswith("/sign-in"), address


def test_an_administrator_gets_in_and_empty_forms_break_nothing(admin):
    for address in addresses():
        assert statuses(admin, address) <= {200, 302, 404, 422}, address
