import pytest
from django.db import connection
from django.template import RequestContext, Template
from django.test import RequestFactory
from django.test.utils import CaptureQueriesContext

from orders.models import Store
from support_agent.access.accounts import add_program
from support_agent.setup import steps
from support_agent.setup.variables import VARIABLES
from tests.console.reading import words
from tests.setup.reading import logged, press
from tests.support.shop import Chat, add_order, faults, later, set_policy, user
from tests.support.shopify_shop import sync

pytestmark = pytest.mark.usefixtures("db")
NAME = '[shop]\nname = "Fern & Co"\n'


def state(name):
    return next(each.state for each in steps.progress() if each.step.name == name)


def banner(role="admin", name=None, path="/", **headers):
    request = RequestFactory().get(path, headers=headers)
    request.user = user(name or role, role)
    return words(Template("{% load setup %}{% setup_banner %}").render(RequestContext(request)))


def finish(admin):
    set_policy(NAME)
    add_order()
    for name in ("email", "widget", "team"):
        admin.post(f"/setup/skip/{name}", {"on": "on"})


def test_a_new_install_has_everything_to_do(admin):
    assert "0 of 6 steps" in admin.get("/setup").text


def test_naming_the_shop_is_not_setting_a_policy():
    set_policy(NAME, limits="")
    assert state("shop") == "Done"
    assert state("policy") == "To do"


def test_setting_a_policy_is_not_naming_the_shop():
    set_policy()
    assert state("policy") == "Done"
    assert state("shop") == "To do"


def test_uploaded_orders_finish_the_step():
    add_order()
    assert state("orders") == "Done"


def test_stripe_payments_need_the_key():
    add_order(gateway="stripe")
    assert state("orders") == "Not working"


def test_a_store_counts_from_its_first_sync_until_it_fails(shopify):
    assert state("orders") == "To do"
    sync()
    assert state("orders") == "Done"
    Store.objects.update(error="Shopify refused the token.")
    assert state("orders") == "Not working"


def test_the_widget_needs_a_site_and_a_first_chat(admin, settings):
    settings.CHAT_ORIGINS = ["https://shop.example.com"]
    assert state("widget") == "To do"
    assert "Nobody has written" in admin.get("/setup/widget").text
    Chat(channel="chat")
    assert state("widget") == "Done"
    assert "The last chat began" in admin.get("/setup/widget").text


def test_the_widget_page_has_the_snippet_and_the_sites(admin, settings):
    settings.CHAT_ORIGINS = ["https://shop.example.com"]
    page = admin.get("/setup/widget").text
    assert f"src=&quot;{settings.PUBLIC_URL}/widget.js&quot;" in page
    assert "<code>https://shop.example.com</code>" in page


@pytest.mark.parametrize("origins", [[], ["https://shop.example.com"]])
def test_only_our_own_pages_may_frame_the_preview(admin, settings, origins):
    settings.CHAT_ORIGINS = origins
    policy = admin.get("/setup/widget/preview")["Content-Security-Policy"]
    assert "frame-ancestors 'self'" in policy.split("; ")


def test_a_chat_that_is_off_has_no_preview(admin, settings):
    settings.CHAT_IS_ON = False
    assert "The chat is switched off" in admin.get("/setup/widget").text
    assert admin.get("/setup/widget/preview").status_code == 404


def test_the_team_is_a_second_person(admin):
    add_program("erp", "staff", by=user("admin"))
    assert state("team") == "To do"
    user("approver")
    assert state("team") == "Done"


def test_a_step_is_skipped_and_put_back(admin):
    admin.post("/setup/skip/email", {"on": "on"})
    assert state("email") == "Skipped"
    admin.post("/setup/skip/email")
    assert state("email") == "To do"
    assert logged("setup.skipped") == [{"actor": f"user:{user('admin').pk}", "step": "email"}]
    assert faults() == []


def test_the_policy_cannot_be_skipped(admin):
    assert "cannot be skipped" in press(admin, "/setup/skip/policy", on="on")
    assert state("policy") == "To do"


def test_pages_say_which_variables_are_set_and_show_no_value(admin, monkeypatch):
    names = {name for service in VARIABLES.values() for name in service}
    pages = [f"/setup/{page}" for page in ("orders", "email", "widget", "model")]
    assert ">Set<" not in "".join(admin.get(page).text for page in pages)
    for name in names:
        monkeypatch.setenv(name, "not-for-any-page")
    shown = "".join(admin.get(page).text for page in pages)
    assert {name for name in names if name not in shown} == set()
    assert "Not set" not in shown
    assert "not-for-any-page" not in shown


def test_the_banner_is_for_administrators_away_from_setup():
    assert "not finished" in banner()
    assert banner("approver") == ""
    assert banner(path="/setup/email") == ""


def test_the_banner_goes_within_a_minute_of_finishing(admin):
    assert banner()
    finish(admin)
    with later(seconds=61):
        assert banner() == ""


def test_the_banner_goes_as_soon_as_the_list_shows_it_finished(admin):
    assert banner()
    finish(admin)
    assert "Your shop is set up" in admin.get("/setup").text
    assert banner() == ""


def test_each_administrator_dismisses_the_banner_for_themselves(admin):
    admin.post("/setup/dismiss")
    assert banner() == ""
    assert "not finished" in banner(name="second")


@pytest.mark.parametrize(("headers", "expected"), [({}, 1), ({"HX-Request": "true"}, 0)])
def test_the_banner_costs_a_page_one_query_and_a_refresh_none(headers, expected):
    banner()
    with CaptureQueriesContext(connection) as queries:
        banner(**headers)
    # The user and their roles are loaded for every page anyway.
    assert len([query for query in queries if 'FROM "auth_' not in query["sql"]]) == expected
