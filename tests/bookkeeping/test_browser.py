"""The report and the notices, in Chromium."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from orders.refunds import payout_problems
from support_agent.notices.models import SlackPost
from tests.bookkeeping.test_our_refunds import FEE, TWO_PAYMENTS
from tests.support.factories import LineFactory, lines
from tests.support.shop import add_order, approve, refund, set_policy, user

SIDEWAYS = (
    "[...document.querySelectorAll('html, main, .table')].some(e => e.scrollWidth > e.clientWidth)"
)


def faults_of(page, folder, name):
    found = []
    for width, scheme in ((1280, "light"), (1280, "dark"), (390, "light"), (390, "dark")):
        page.set_viewport_size({"width": width, "height": 1000})
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=folder / f"{name}-{width}-{scheme}.png")
        violations = Axe().run(page).response["violations"]
        found += [v["id"] for v in violations if v["impact"] in ("serious", "critical")]
        found += [f"scrolls sideways at {width}"] if page.evaluate(SIDEWAYS) else []
    return found


@pytest.mark.any_database
def test_closing_a_month_and_choosing_notices(product, visit, tmp_path, monkeypatch):
    add_order(lines=[LineFactory(unit_price="1079.00")], tax="86.32", shipping="15.00")
    approve(refund(), "ann")
    set_policy(FEE)
    add_order(id="B-2", lines=lines("90.00"), tax="10.00", payments=TWO_PAYMENTS)
    split = refund("B-2")
    payout_problems.mark_paid(split.parts[1].pk, by=user("ann"), reference="bank-7")
    add_order(id="C-3", currency="JPY", lines=lines("9000"), customer={"id": "U-2"})
    refund("C-3", everything=True, to="store_credit")
    add_order(id="D-4", gateway="manual", payment={"refunded": "12.00"})
    SlackPost.objects.create(due_at=None, error="The webhook answered HTTP 404.")
    monkeypatch.setenv("SUPPORT_AGENT_SLACK_URL", "not an address")
    product.serve()

    page = visit("admin", "/report?from=2001-01-01&to=2001-01-31")
    assert faults_of(page, tmp_path, "empty") == []
    page.get_by_label("To", exact=True).fill("2100-01-01")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#rows tbody tr")).to_have_count(5)
    assert faults_of(page, tmp_path, "report") == []
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 6

    page.goto("/notices")
    page.locator("#own").get_by_label("Daily summary").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Your choices are saved.")).to_be_visible()
    expect(page.locator("#own").get_by_label("Daily summary")).to_be_checked()
    assert faults_of(page, tmp_path, "notices") == []
