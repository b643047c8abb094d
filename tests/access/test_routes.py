import re
from uuid import uuid4

import pytest
from django.test import Client
from django.urls import get_resolver, resolve

from support_agent.webhooks.endpoints import add_endpoint
from tests.access.acting import require_second_factor
from tests.access.who_may import ALL, API, OUTSIDE, PAGES
from tests.support.shop import Api, signed_in, user

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.any_database]

VALUES = {"uuid": str(uuid4()), "int": "999", "slug": "x", "str": "x", "path": "999", "": "999"}
# For the routes that are regular expressions.
ADDRESSES = {"admin:app_list": "/admin/auth/", "admin/(?P<url>.*)$": "/admin/x/y/z/"}


def walk(patterns, prefix="", namespace=""):
    for entry in patterns:
        pattern = f"{prefix}{entry.pattern}"
        if hasattr(entry, "url_patterns"):
            inner = f"{namespace}{entry.namespace}:" if entry.namespace else namespace
            yield from walk(entry.url_patterns, pattern, inner)
        else:
            yield f"{namespace}{entry.name}" if entry.name else pattern, pattern


@pytest.fixture(scope="module")
def addresses():
    def fill(pattern):
        return "/" + re.sub(r"<(?:(\w+):)?\w+>", lambda found: VALUES[found[1] or ""], pattern)

    return {name: fill(pattern) for name, pattern in walk(get_resolver().url_patterns)} | ADDRESSES


def rows(table):
    for methods, names, expected in table:
        for name in names.split():
            yield from ((method, name, expected) for method in methods.split())


def leads_to(answer, *pages):
    return answer.get("Location", "").startswith(pages)


def is_refused(answer):
    return answer.status_code in (401, 403) or leads_to(answer, "/sign-in", "/admin/login/")


def mistakes(table, clients, addresses):
    """Each role that gets in against the table or is kept out against it, and each crash."""
    listed = {(method, name): who for method, name, who in rows(table)}
    for name in sorted({name for _, name in listed}):
        for method, other in (("GET", "POST"), ("POST", "GET")):
            who = listed.get((method, name))
            for role, client in clients.items():
                if who is None and role in listed[other, name]:
                    continue
                answer = client.generic(method, addresses[name])
                kept_out = is_refused(answer) or answer.status_code == 405
                if kept_out == (role in (who or ())) or answer.status_code >= 500:
                    yield method, name, role, answer.status_code


def test_the_table_covers_every_route(addresses):
    assert {name for _, name, _ in rows([*PAGES, *API, *OUTSIDE])} == set(addresses)


def test_each_page_checks_the_role(addresses):
    clients = {role: signed_in(role) for role in ALL}
    clients |= {"no role": signed_in("staff", "former"), "stranger": Client()}
    user("former").groups.clear()
    clients["an admin's token"] = Api("admin").client

    assert list(mistakes(PAGES, clients, addresses)) == []


def test_each_api_route_checks_the_tokens_role(addresses):
    clients = {role: Api(role).client for role in ALL}
    clients |= {"stranger": Client(), "an admin's browser": signed_in("admin")}

    assert list(mistakes(API, clients, addresses)) == []


def test_what_a_stranger_gets_from_the_other_routes(addresses):
    add_endpoint(VALUES["str"], "standard")
    wanted = {(method, name): status for method, name, status in rows(OUTSIDE)}
    got = {(m, name): Client().generic(m, addresses[name]).status_code for m, name in wanted}
    assert got == wanted


def test_a_required_second_factor_holds_on_every_page(addresses):
    client = signed_in("admin", "newcomer")
    require_second_factor()

    opened = {
        name
        for method, name, _ in rows(PAGES)
        if not leads_to(client.generic(method, addresses[name]), "/account/second-factor?")
    }

    assert opened == {"mfa_activate_totp", "account_reauthenticate"}


def test_an_existing_rows_history_in_the_admin_needs_that_models_rights():
    assert signed_in("auditor").get(f"/admin/auth/user/{user().pk}/history/").status_code == 403


def test_the_sign_in_address_is_allauths():
    assert resolve("/sign-in").func.view_class.__base__.__module__.startswith("allauth.")
