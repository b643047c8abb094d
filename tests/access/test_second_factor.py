import asyncio
import re

import pytest
from django.core.management import CommandError
from django.test import Client

from support_agent.conversations import live
from tests.access.acting import (
    PASSWORD,
    is_signed_in,
    logged,
    past_the_password,
    require_second_factor,
)
from tests.settings import PASSWORD_HASHERS
from tests.support.product import command, output_of
from tests.support.second_factor import code_for, enrol
from tests.support.shop import Api, Chat, at_once, every_stored_text, later, signed_in, user

pytestmark = pytest.mark.usefixtures("db")


def enter(code, name="ann"):
    client = past_the_password(name)
    client.answer = client.post("/sign-in/code", {"code": code})
    return client


def enter_in_another_process(code, env=None):
    """Returns where the answer leads, or else its text."""
    script = f"""
from django.test import Client, override_settings
with override_settings(PASSWORD_HASHERS={PASSWORD_HASHERS}):
    client = Client(SERVER_NAME="localhost")
    client.post("/sign-in", {{"username": "ann", "password": "{PASSWORD}"}})
    answer = client.post("/sign-in/code", {{"code": "{code}"}})
print(answer.get("Location") or answer.text)
"""
    return command("shell", "-v0", "-c", script, env=env).stdout


def recovery_codes(client):
    return re.findall(r"<li><code>(\d+)", client.get("/account/recovery-codes").text)


@pytest.fixture
def ann():
    client = past_the_password("ann", "approver")
    client.key = enrol(client)
    return client


def test_a_password_alone_no_longer_signs_in_and_a_code_works_once(ann):
    code = code_for(ann.key)

    assert not is_signed_in(past_the_password("ann"))
    assert is_signed_in(enter(code))
    assert not is_signed_in(enter(code))
    assert logged("user.second_factor_added") == [{}]
    assert logged("user.sign_in_failed") == [{"name": "ann", "wrong": "code"}]


def test_a_post_without_a_code_is_asked_again(ann):
    assert "Enter your code" in past_the_password("ann").post("/sign-in/code").text


def test_someone_already_signed_in_is_asked_for_the_other_accounts_code(ann):
    client = signed_in("staff")
    page = client.post("/sign-in", {"username": "ann", "password": PASSWORD}, follow=True)
    assert "Enter your code" in page.text


def test_a_recovery_code_works_once_and_not_after_it_is_replaced(ann):
    first, second, *_ = recovery_codes(ann)
    assert is_signed_in(enter(first))
    assert not is_signed_in(enter(first))

    ann.post("/account/recovery-codes/new")

    assert not is_signed_in(enter(second))
    assert is_signed_in(enter(recovery_codes(ann)[0]))


@pytest.mark.any_database
def test_five_wrong_codes_block_the_right_one_in_another_process_too(ann):
    for _ in range(5):
        enter("wrong")
    assert "Too many wrong codes" in enter_in_another_process(recovery_codes(ann)[0])


def test_the_secret_is_stored_encrypted_and_survives_a_new_key(ann, settings):
    assert ann.key not in every_stored_text()
    settings.SECOND_FACTOR_KEYS = [*settings.SECOND_FACTOR_KEYS, b"n" * 32]
    assert is_signed_in(enter(code_for(ann.key)))


def test_lost_keys_are_named_as_the_cause(ann, settings):
    settings.SECOND_FACTOR_KEYS = [b"n" * 32]
    assert "keys that this server no longer has" in enter(code_for(ann.key)).answer.text


@pytest.mark.any_database
def test_a_recovery_code_works_after_backup_and_restore(ann, tmp_path):
    output_of("backup", tmp_path / "shop.zip")
    elsewhere = {"SUPPORT_AGENT_HOME": str(tmp_path / "new")}
    restored = command("restore", tmp_path / "shop.zip", env=elsewhere)

    assert restored.returncode == 0, restored.stderr
    assert enter_in_another_process(recovery_codes(ann)[0], elsewhere) == "/\n"


def test_a_session_from_before_enrolment_has_to_give_a_code():
    earlier = past_the_password("ann", "staff")
    key = enrol(past_the_password("ann"))

    assert earlier.get("/account/recovery-codes").url.startswith("/account/code")
    assert earlier.post("/account/code?next=/orders", {"code": code_for(key)}).url == "/orders"
    assert is_signed_in(earlier)


def test_a_code_for_a_replaced_second_factor_no_longer_counts(ann):
    lost_phone, laptop = enter(code_for(ann.key)), enter(code_for(ann.key, step=1))
    laptop.post("/account/second-factor/off")
    key = enrol(laptop)

    assert is_signed_in(laptop)
    assert not is_signed_in(lost_phone)
    assert not is_signed_in(ann)
    ann.post("/account/code", {"code": code_for(key)})
    assert is_signed_in(ann)


def test_recovery_codes_are_shown_once(ann):
    codes = recovery_codes(ann)
    enter(codes[0])

    again = ann.get("/account/recovery-codes").text

    assert "9 of 10 left" in again
    assert codes[1] not in again


def test_after_five_minutes_a_change_takes_the_password_again(ann):
    with later(minutes=6):
        assert ann.get("/account/second-factor/off").url.startswith("/account/confirm")
        assert "not your password" in ann.post("/account/confirm", {"password": "no"}).text
        ann.post("/account/confirm", {"password": PASSWORD})
        ann.post("/account/second-factor/off")

    assert is_signed_in(past_the_password("ann"))
    assert logged("user.second_factor_removed") == [{}]


def test_an_administrator_needs_their_own_before_requiring_it():
    page = signed_in("admin").post("/people/second-factor", {"required": "yes"}, follow=True)

    assert "Turn on your own second factor first" in page.text
    assert logged("user.second_factor_rule") == []


def test_the_requirement_stops_approvers_until_they_enrol_and_nobody_else():
    approver = past_the_password("ann", "approver")
    require_second_factor()

    assert not is_signed_in(approver)
    polled = approver.get("/status", headers={"HX-Request": "true"})
    assert polled["HX-Redirect"] == "/account/second-factor"
    assert is_signed_in(signed_in("staff"))
    enrol(approver)
    assert is_signed_in(approver)
    assert "must keep a second factor" in approver.post("/account/second-factor/off").text


def test_the_requirement_can_be_lifted():
    require_second_factor().post("/people/second-factor")

    assert is_signed_in(signed_in("approver"))
    assert logged("user.second_factor_rule") == [{"required": True}, {"required": False}]


def test_requiring_it_ends_open_streams():
    admin, approver, chat = past_the_password("admin"), signed_in("approver"), Chat()
    enrol(admin)

    async def listen():
        with live.listening(chat.id) as listener:
            act = [lambda: admin.post("/people/second-factor", {"required": "yes"})]
            await asyncio.to_thread(at_once, act)
            return await listener.take(0.1)

    assert live.HANG_UP in asyncio.run(listen())
    assert approver.get(f"/conversations/{chat.id}/events").status_code == 302


@pytest.mark.parametrize("way", ["page", "command"])
def test_a_reset_signs_them_out_and_lets_them_enrol_afresh(ann, way):
    admin = require_second_factor()
    if way == "page":
        admin.post(f"/people/{user('ann').pk}/reset")
    else:
        output_of("reset_second_factor", "ann")

    assert ann.get("/").url.startswith("/sign-in")
    assert logged("user.changed")[-1]["changes"] == ["second_factor_reset"]
    assert past_the_password("ann").get("/").url.startswith("/account/second-factor")


def test_an_administrator_cannot_reset_their_own_on_the_page():
    admin = require_second_factor()
    page = admin.post(f"/people/{user('admin').pk}/reset", follow=True)
    assert "Only another administrator" in page.text


def test_the_command_says_when_there_is_nothing_to_reset():
    user("ann", "staff")
    with pytest.raises(CommandError, match="ann has no second factor"):
        output_of("reset_second_factor", "ann")


def test_once_required_an_approvers_token_comes_only_from_their_own_session(ann):
    earlier, admin = Api("approver"), require_second_factor()
    form = {"owner": user("ann").pk, "role": "approver"}

    with pytest.raises(CommandError, match="need a second factor"):
        output_of("token", "add", "ann", "--role", "staff")
    with pytest.raises(CommandError, match="need a second factor"):
        output_of("token", "rotate", earlier.credentials.user.tokens.get().pk)
    assert "need a second factor" in admin.post("/tokens", form).text
    assert '"token": null' in output_of("add_user", "bo", "--role", "admin", "--json")
    assert "not shown again" in ann.post("/tokens", form).text
    assert earlier.get("refunds").status_code == 200


def test_a_programs_token_takes_the_administrators_second_factor():
    page = require_second_factor().post("/tokens/program", {"username": "erp", "role": "approver"})
    assert "not shown again" in page.text


def test_the_admins_own_sign_in_address_skips_no_code():
    enrol(past_the_password("admin"))
    client = Client()
    client.post("/admin/login/", {"username": "admin", "password": PASSWORD})
    assert client.get("/admin/").status_code == 302
