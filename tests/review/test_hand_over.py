"""Downloading a person's data from their page."""

import io
import json
import re
import zipfile

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.core.files.storage import default_storage

from audit import log
from support_agent.review import hand_over
from tests.mail.conftest import mail_server, smtp  # noqa: F401
from tests.review.test_pages import words
from tests.support.emails import email, receive
from tests.support.pictures import Thread, picture
from tests.support.product import output_of
from tests.support.shop import add_order, signed_in

ADDRESS = "/admin/audit/personal-data/"


@pytest.fixture
def thread(db):
    made = Thread("chat", add_order().customer)
    made.say("Look", picture())
    return made


def page_of(customer):
    return f"/admin/orders/customer/{customer.pk}/change/"


def download(page):
    """Send the form as the page has it."""
    admin = signed_in("admin")
    form = admin.get(page).text.split(f'action="{ADDRESS}"')[1].split("</form>")[0]
    fields = {}
    for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', form):
        fields.setdefault(name, []).append(value)
    return admin.post(ADDRESS, fields, follow=True)


def files_in(answer):
    with zipfile.ZipFile(io.BytesIO(answer.getvalue())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def conversations_in(answer):
    lines = files_in(answer)["conversations.jsonl"].splitlines()
    return {json.loads(line)["conversation"] for line in lines}


@pytest.mark.usefixtures("smtp")
def test_the_zip_holds_what_the_command_writes(thread, tmp_path):
    customer = thread.row.customer
    receive(email("Where is order A-8821?", sender=customer.email))
    receive(email("I am away", sender=customer.email, Auto_Submitted="auto-replied"))
    receive(email("Hello", sender="bo@example.org"))
    (out := tmp_path / "out").mkdir()
    output_of(
        *("audit_export", "--jsonl", "--customer", customer.shop_id),
        *("--out", out / "conversations.jsonl"),
        *("--photos", out / "pictures", "--emails", out / "emails"),
    )

    found = files_in(download(page_of(customer)))

    assert sorted(name.split(".")[1] for name in found) == ["eml", "eml", "jpg", "jsonl"]
    assert found == {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*.*")}


def test_the_download_is_logged(thread):
    download(page_of(thread.row.customer))

    [entry] = log.scan("log.personal_data_exported")
    assert entry.content == {"customers": [thread.row.customer_id], "streams": 1}
    activity = words(signed_in("admin").get("/admin/audit/activity/"))
    assert "admin downloaded a person’s data. Conversations: 1." in activity


def test_it_has_each_of_their_records_and_nobody_whose_name_holds_their_id(db):
    people = [
        {"id": "12", "name": "Ann Lee", "email": "ann@example.org"},
        {"id": "13", "name": "Ann Lee", "email": "ann@example.org"},
        {"id": "14", "name": "Studio 12", "email": "studio@example.org"},
    ]
    threads = [Thread("chat", add_order(id=f"A-{p['id']}", customer=p).customer) for p in people]

    found = conversations_in(download(page_of(threads[0].row.customer)))

    assert found == {str(threads[0].id), str(threads[1].id)}


def test_a_visitor_gets_only_their_own(thread):
    olga, _ = (Thread("email", visitor_email=f"{name}@example.net") for name in ("Olga", "bo"))

    found = conversations_in(download(f"/admin/orders/customer/visitor/{olga.id}/"))

    assert found == {str(olga.id)}


def test_a_lost_picture_is_named_and_the_rest_comes(thread):
    photo = thread.row.photos.get()
    default_storage.delete(photo.file.name)

    found = files_in(download(page_of(thread.row.customer)))

    assert set(found) == {"left-out.txt", "conversations.jsonl"}
    assert f"Picture {photo.pk} was left out" in found["left-out.txt"].decode()


def test_past_the_stated_limit_it_is_refused_and_not_cut(thread, monkeypatch):
    stated = f"One zip of at most {hand_over.MAX_MEGABYTES} MB"
    monkeypatch.setattr(hand_over, "MAX_MEGABYTES", 0)

    page = words(download(page_of(thread.row.customer)))

    assert "Nothing was downloaded. A download holds at most 0 MB" in page
    assert stated in page
    assert list(log.scan("log.personal_data_exported")) == []


@pytest.mark.parametrize("role", ["staff", "approver", "auditor"])
def test_only_an_admin_may(thread, role):
    form = {"customers": "U-117"}

    assert signed_in(role).post(ADDRESS, form, follow=True).status_code == 403


@pytest.mark.parametrize(
    "form", [{}, {"customers": "x"}, {"customers": "\0"}, {"customers": 10**30}, {"visitor": "x"}]
)
def test_a_form_that_names_nobody_is_refused(db, form):
    assert signed_in("admin").post(ADDRESS, form).status_code == 400


@pytest.mark.any_database
def test_in_a_browser(thread, product, visit, tmp_path):
    product.serve()
    page, barriers = visit("admin", page_of(thread.row.customer)), []
    for scheme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = Axe().run(page, context=f'form[action="{ADDRESS}"]').response["violations"]
        barriers += [each["id"] for each in found]
        page.screenshot(path=tmp_path / f"personal-data-{scheme}.png", full_page=True)

    with page.expect_download() as saved:
        page.get_by_role("button", name="Download their data").click()

    assert "conversations.jsonl" in zipfile.ZipFile(saved.value.path()).namelist()
    assert barriers == []
