"""Short ways to use the pages about people."""

import json
import re
from urllib.parse import urlsplit

from django.test import Client

from audit.models import Entry
from tests.support.second_factor import enrol
from tests.support.shop import user

PASSWORD = "a long first password"


def with_password(name, role=None):
    account = user(name, role)
    if not account.check_password(PASSWORD):
        account.set_password(PASSWORD)
        account.save()
    return account


def past_the_password(name, role=None):
    """A client that has given the right password. It may still owe a code."""
    with_password(name, role)
    client = Client()
    assert client.post("/sign-in", {"username": name, "password": PASSWORD}).status_code == 302
    return client


def is_signed_in(client):
    return client.get("/account").status_code == 200


def require_second_factor():
    """Returns the administrator who did it."""
    admin = past_the_password("admin")
    enrol(admin)
    admin.post("/people/second-factor", {"required": "yes"})
    return admin


def limit_rows(*rows):
    form = {"limits-TOTAL_FORMS": len(rows), "limits-INITIAL_FORMS": 0}
    for n, (currency, amount) in enumerate(rows):
        form |= {f"limits-{n}-currency": currency, f"limits-{n}-amount": amount}
    return form


def invite(admin, email="bo@example.com", role="approver", *limits):
    return admin.post("/people/invitations", {"email": email, "role": role, **limit_rows(*limits)})


def link_in(text):
    return urlsplit(re.search(r"http://\S+/(invitations|reset)/[\w/-]+", text)[0]).path


def accept(link, name="bo", client=None):
    form = {"username": name, "password1": PASSWORD, "password2": PASSWORD}
    return (client or Client()).post(link, form)


def logged(kind):
    entries = Entry.objects.filter(kind=kind).order_by("at")
    return [json.loads(entry.body.content) for entry in entries]
