import pytest
from django.contrib.auth.models import Group
from django.test import Client

from audit.models import Entry
from support_agent.access.accounts import add_user
from tests.support.shop import signed_in, user

pytestmark = pytest.mark.usefixtures("db")


def test_a_post_needs_its_csrf_token_and_pages_allow_only_our_own_code():
    client = signed_in("admin")
    policy = client.get("/")["Content-Security-Policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)
    client.handler.enforce_csrf_checks = True
    assert client.post("/policy/pause").status_code == 403


def test_sign_in_is_throttled():
    password, client = add_user("ann", "staff").password, Client()
    wrong = [client.post("/sign-in", {"username": "ann", "password": "no"}) for _ in range(5)]
    assert [answer.status_code for answer in wrong] == [200] * 4 + [429]
    assert client.post("/sign-in", {"username": "ann", "password": password}).status_code == 429


@pytest.mark.parametrize("page", ["/admin/audit/refunds/?order=7&tool=refund", "/admin/login/"])
def test_the_admin_sends_people_to_the_one_sign_in_page_and_back(page):
    password, client = add_user("ann", "auditor").password, Client()

    asked = client.get(page, follow=True)
    assert asked.request["PATH_INFO"] == "/sign-in"
    form = {"username": "ann", "password": password, "next": asked.context["next"]}
    assert client.post("/sign-in", form).url == page.removesuffix("login/")
    assert client.get("/admin/login/").url == "/admin/"

    assert client.post("/admin/logout/").url == "/sign-in"
    assert client.get("/").url == "/sign-in?next=/"


def test_the_admins_sign_in_address_takes_no_password_and_leads_to_no_other_site():
    form, client = {"username": "ann", "password": add_user("ann", "auditor").password}, Client()

    asked = client.post("/admin/login/?next=https://elsewhere.example/", form, follow=True)

    assert not asked.context["user"].is_authenticated
    assert asked.context["next"] == ""


def test_someone_who_may_not_audit_is_told_so_and_not_asked_to_sign_in_again():
    answer = signed_in("staff").get("/admin/", follow=True)

    assert answer.status_code == 403
    assert "Your role does not allow this" in answer.text


def test_people_change_their_password_and_it_is_logged():
    old, new, client = add_user("ann", "staff").password, "a long new password", Client()
    client.post("/sign-in", {"username": "ann", "password": old})
    form = {"old_password": old, "new_password1": "short", "new_password2": "short"}
    assert "too short" in client.post("/password", form).text
    client.post("/password", {**form, "new_password1": new, "new_password2": new})
    assert user("ann").check_password(new)
    kinds = Entry.objects.order_by("seq").values_list("kind", flat=True)
    assert list(kinds) == ["user.added", "user.signed_in", "user.password_changed"]


def test_what_an_admin_does_to_an_account_is_logged():
    page, admin = f"/admin/auth/user/{user().pk}", signed_in("admin")
    promotion = {
        "username": "staff",
        "is_active": "on",
        "groups": [Group.objects.get(name=name).pk for name in ("staff", "admin", "auditor")],
    }
    admin.post(f"{page}/change/", promotion)
    admin.post(
        f"{page}/password/", dict.fromkeys(["password1", "password2"], "a long new password")
    )
    first, second = (
        e.body.content for e in Entry.objects.filter(kind="user.changed").order_by("seq")
    )
    assert '"roles":["admin","auditor","staff"]' in first
    assert "password" in second
    assert signed_in("auditor").get(f"{page}/change/").status_code == 403
