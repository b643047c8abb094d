import pytest
from django.contrib.auth.models import User

from orders.models import Refund
from support_agent.access import accounts
from tests.access.acting import is_signed_in, limit_rows, logged
from tests.access.test_accounts import LAST, NEW
from tests.support.actions import act, add_catalogue, shirt_order, swap
from tests.support.factories import days_ago
from tests.support.shop import (
    Api,
    add_order,
    denial,
    faults,
    fresh,
    refund,
    set_policy,
    signed_in,
    user,
)

pytestmark = pytest.mark.usefixtures("db")


def save(name, *limits, roles=("approver",), active=True, by="admin"):
    person = user(name, "approver")
    form = {"email": person.email, "roles": roles, **limit_rows(*limits)}
    form |= {"active": "on"} if active else {}
    return signed_in("admin", by).post(f"/people/{person.pk}", form)


def test_a_change_of_rights_is_logged_whole_and_saving_it_again_is_not():
    for _ in range(2):
        save("ann", ("USD", "50"), ("jpy", "9000"), ("", ""), roles=["auditor", "approver"])

    assert logged("user.changed") == [
        {
            "name": "ann",
            "roles": ["approver", "auditor"],
            "active": True,
            "limits": {"JPY": "9000", "USD": "50.00"},
            "changes": ["roles", "limits"],
        }
    ]
    activity = signed_in("admin").get("/admin/audit/activity/").text
    assert "Approves up to 9000 JPY, 50.00 USD." in activity
    assert faults() == []


def test_disabling_ends_sessions_and_tokens():
    api, browser = Api("staff", "ann"), signed_in("staff", "ann")
    save("ann", active=False)

    assert not is_signed_in(browser)
    assert api.get("refunds").status_code == 401
    assert [entry["active"] for entry in logged("user.changed")] == [False]


@pytest.mark.parametrize("change", [{"roles": ["staff"]}, {"roles": ["admin"], "active": False}])
def test_the_last_administrator_stays_even_beside_a_program(change):
    accounts.add_program("erp", "admin", by=user("admin"))

    assert LAST in save("admin", **change).text
    assert signed_in("admin").get("/people").status_code == 200


def test_a_superuser_can_lose_the_admin_role():
    User.objects.create_superuser("root", password=NEW)
    save("root", roles=["staff"])
    assert signed_in("root").get("/people").status_code == 403


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("US", "5")], "Currency: Give a code"),
        ([("USD", "")], "Up to: Give an amount"),
        ([("USD", "-1")], "Up to: Give an amount"),
        ([("JPY", "1.5")], "such as 250."),
        ([("USD", "5"), ("usd", "6")], "only once"),
    ],
)
def test_a_wrong_limit_is_named_and_kept_on_the_page(rows, cause):
    page = save("ann", *rows)

    assert cause in page.text
    assert f'value="{rows[-1][0]}"' in page.text
    assert logged("user.changed") == []


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ([], 200),
        ([("USD", "79")], 200),
        ([("USD", "78.99")], 403),
        ([("EUR", "1000")], 403),
        ([("EUR", "1000"), ("USD", "0")], 403),
    ],
)
def test_the_api_holds_an_approver_to_their_limit_in_that_currency(limits, status):
    add_order()
    held, api = refund(), Api("approver", "ann")
    save("ann", ("USD", "1"))
    save("ann", *limits)

    assert api.post(f"refunds/{held.pk}/approve").status_code == status
    assert held.verdicts.exists() == (status == 200)


def test_the_console_says_why_and_refuses_but_lets_them_reject():
    add_order()
    held, ann = refund(), signed_in("approver", "ann")
    save("ann", ("USD", "50"))
    decide, form = f"/approvals/{held.pk}/decide", {"later_messages": 0, "comment": "Seen"}

    assert "above your approval limit of 50.00 USD" in ann.get(f"/approvals/{held.pk}").text
    ann.post(decide, {**form, "verdict": "approve"})
    assert fresh(held).status == "needs_approval"
    ann.post(decide, {**form, "verdict": "reject"})
    assert fresh(held).status == "rejected"


@pytest.mark.parametrize(("limit", "waits"), [("78.99", True), ("79", False)])
def test_an_override_above_the_limit_waits_for_someone_else(limit, waits):
    set_policy("window_days = 30")
    add_order(placed_at=days_ago(90), delivered_at=days_ago(85))
    denied, api = denial()["denial_id"], Api("approver", "ann")
    save("ann", ("USD", limit))

    api.post(f"denials/{denied}/override", {"comment": "In hospital"})

    assert (Refund.objects.get().status == "needs_approval") == waits


@pytest.mark.parametrize(
    ("kind", "arguments", "limit", "status"),
    [
        ("cancel_order", None, ("USD", "39.99"), 403),
        ("cancel_order", None, ("USD", "40"), 200),
        ("exchange", swap("S"), ("USD", "9.99"), 403),
        ("exchange", swap("S"), ("USD", "10"), 200),
        ("exchange", swap("L"), ("EUR", "0"), 200),
    ],
)
def test_the_limit_covers_what_an_action_gives_back(kind, arguments, limit, status):
    add_catalogue()
    set_policy()
    shirt_order(status="paid")
    held, api = act(kind, arguments), Api("approver", "ann")
    save("ann", limit)

    page = signed_in("approver", "ann").get(f"/approvals/{held.pk}").text
    assert ("above your approval limit" in page) == (status == 403)
    assert api.post(f"actions/{held.pk}/approve").status_code == status
    assert (fresh(held).status == "needs_approval") == (status == 403)
