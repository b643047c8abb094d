"""Plays a person's authenticator app."""

import time
from base64 import b32decode

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP


def code_for(key, *, step=0):
    """A code works once. `step=1` gives the next one, which is already accepted."""
    return TOTP(b32decode(key), 6, SHA1(), 30).generate(time.time() + 30 * step).decode()


def enrol_in_browser(page):
    """For a Playwright page that signed in within five minutes. Returns the key.

    It ends on the page of recovery codes.
    """
    page.goto("/account/second-factor")
    key = page.locator("#key").inner_text()
    page.get_by_label("Code", exact=True).fill(code_for(key))
    page.get_by_role("button", name="Turn on").click()
    page.wait_for_url("**/account/recovery-codes")
    return key


def enter_code_in_browser(page, key, *, step=0):
    """Answer the page that follows the password."""
    page.get_by_label("Code", exact=True).fill(code_for(key, step=step))
    page.get_by_role("button", name="Continue").click()


def enrol(client):
    """The same for Django's test client."""
    key = client.get("/account/second-factor").context["form"].secret
    answer = client.post("/account/second-factor", {"code": code_for(key)})
    assert answer.url == "/account/recovery-codes"
    return key
