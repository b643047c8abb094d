import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.utils import timezone
from django.utils.html import strip_tags

from support_agent.access import accounts
from support_agent.review import pages
from tests.access.acting import accept, invite, limit_rows, link_in
from tests.support.auditing import entries, tamper
from tests.support.shop import later, signed_in, user


@pytest.fixture
def ann(db):
    """Staff 30 days ago, an approver with a limit 20 days ago, renamed, and disabled 5 days ago."""
    with later(days=-30):
        made, boss = user("ann", "staff"), user("boss", "admin")
    with later(days=-20):
        now = {"name": "ann", "roles": ["approver"], "active": True, "limits": {"USD": "500.00"}}
        accounts.record(made, "user.changed", by=boss, changes=[], **now)
        accounts.record(made, "user.changed", by=boss, changes=["password"], **now)
    with later(days=-10):
        made.username = "anna"
        made.save()
    with later(days=-5):
        made.is_active = False
        made.save()
    return made


def rows(**query):
    """Each row's text after its two times."""
    page = signed_in("auditor").get("/admin/audit/rights/", query)
    found = re.findall(r'<tr>\s*<td class="when">.*?</td>.*?</td>(.*?)</tr>', page.text, re.S)
    return [" ".join(strip_tags(row).split()) for row in found]


def day(ago):
    return (timezone.localdate() - timedelta(days=ago)).isoformat()


def test_each_change_starts_a_period(ann):
    found = rows(person="ANN")

    assert found[0].startswith("anna None: disabled")
    assert found[1:] == [
        "anna approver 500.00 USD The system",
        "ann (now anna) approver 500.00 USD boss",
        "ann (now anna) staff The system",
        f"ann, token {ann.tokens.get().pk} (now anna) staff The system",
    ]


@pytest.mark.parametrize(("ago", "expected"), [(25, 0), (15, 1), (10, 2), (2, 0)])
def test_who_was_an_approver_on_a_day(ann, ago, expected):
    assert len(rows(role="approver", since=day(ago), until=day(ago))) == expected


def test_a_revoked_token_has_ended(ann):
    assert not [row for row in rows(person="anna", since=day(2)) if "token" in row]


def test_the_accounts_table_is_not_believed(ann):
    before = rows(person="ann")
    ann.groups.add(Group.objects.get(name="admin"))
    User.objects.filter(pk=ann.pk).update(username="eve", is_active=True)

    assert rows(person="ann") == before


def test_an_altered_entry_is_not_believed_and_is_marked(ann):
    chosen = entries(accounts.stream_of(ann.pk))
    tamper(
        f"UPDATE audit_body SET content = replace(content, '500', '5') WHERE entry_id IN {chosen}"
    )

    assert rows(role="approver") == []
    assert all(row.startswith("Altered") for row in rows(person="ann"))


@pytest.fixture
def bo(db, settings):
    """Invited on the People page as an approver with a limit."""
    settings.EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
    invited = invite(signed_in("admin"), "bo@example.com", "approver", ("USD", "50"))
    accept(link_in(invited.text))
    return User.objects.get(username="bo")


def test_someone_invited_with_a_limit_is_never_listed_without_it(bo):
    assert rows(person="bo") == ["bo approver 50.00 USD admin"]


def test_changes_on_a_persons_page_are_listed(bo):
    for form in (
        {"roles": ["approver", "auditor"], "active": "on", **limit_rows(("JPY", "900"))},
        {"roles": ["approver"], "active": "on", **limit_rows()},
        {"roles": ["approver"], "active": "on", "email": "new@example.com", **limit_rows()},
        {"roles": ["approver"], **limit_rows()},
    ):
        signed_in("admin").post(f"/people/{bo.pk}", form)

    assert rows(person="bo")[:-1] == [
        "bo None: disabled admin",
        "bo approver admin",
        "bo approver, auditor 900 JPY admin",
    ]


def test_a_programs_tokens_are_listed_from_the_tokens_page(db):
    admin = signed_in("admin")
    admin.post("/tokens/program", {"username": "erp", "role": "staff"})
    tokens = User.objects.get(username="erp").tokens.order_by("pk")
    admin.post(f"/tokens/{tokens.get().pk}/rotate")
    old, new = tokens.values_list("pk", flat=True)

    assert rows(person="erp") == [
        f"erp, token {new} staff admin",
        f"erp, token {old} staff admin",
        "erp staff admin",
    ]
    with later(days=2):
        assert rows(person="erp", since=day(0)) == [
            f"erp, token {new} staff admin",
            "erp staff admin",
        ]


def test_it_is_paged(ann, monkeypatch):
    monkeypatch.setattr(pages, "PER_PAGE", 3)

    assert len(rows(person="ann", page=2)) == 2
