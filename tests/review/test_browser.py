import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from audit.health import health
from orders.models import Refund
from support_agent.review import audit_jobs
from tests.support.auditing import run
from tests.support.servers import eventually


def link(page, name):
    return page.locator("#content").get_by_role("link", name=name).first


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def barriers(page):
    found = Axe().run(page, context=".review").response["violations"]
    return [(violation["id"], violation["nodes"][0]["html"]) for violation in found]


@pytest.mark.any_database
def test_from_a_search_to_signed_evidence(chat, product, visit, browser, tmp_path):
    run("audit_seal")
    product.serve(SUPPORT_AGENT_SEAL_SECONDS="0.5")
    page = visit("auditor")
    page.get_by_role("link", name="Audit log").click()
    link(page, "Refunds").click()
    page.get_by_label("Order").fill("a-8821")
    page.get_by_label("Amount from").fill("50")
    button(page, "Find").click()
    expect(page.locator("#found tbody tr")).to_have_count(1)
    assert barriers(page) == []

    link(page, "rf_").click()
    expect(page.locator("#asked")).to_contain_text("I want to return the headphones")
    expect(page.locator("#decided")).to_contain_text("Policy version 1 allowed a refund of 79.00")
    expect(page.locator("#approved")).to_contain_text("Nobody had to")
    expect(page.locator("#paid")).to_contain_text("The gateway answered succeeded")
    assert barriers(page) == []

    link(page, "The whole conversation").click()
    expect(page.locator("#standing")).to_have_text("Verified")
    call = page.locator(".together .line", has_text="Looked up order A-8821")
    expect(call.locator("pre")).to_be_hidden()
    call.get_by_text("JSON", exact=True).click()
    expect(call.locator("pre")).to_be_visible()
    page.get_by_label("Note").fill("Within policy")
    button(page, "Sign off").click()
    expect(page.locator("#review")).to_have_text("Signed off")
    assert barriers(page) == []

    with page.expect_download() as download:
        button(page, "Export evidence").click()
    download.value.save_as(file := tmp_path / "evidence.html")
    page.locator("#nav-sidebar").get_by_role("link", name="Status").click()
    key = page.locator("#checkpoint code").inner_text()
    assert "The bundle verifies" in run("audit_verify", "--bundle", file, "--key", key)

    with browser.new_page() as offline:
        offline.goto(file.as_uri())
        offline.emulate_media(media="print")
        expect(offline.get_by_text("auditor signed this off.")).to_be_visible()
        # Only the style sheet hides these, so the file's own policy has let it in.
        expect(offline.get_by_text("JSON", exact=True).first).to_be_hidden()


def look_at(page, name, folder):
    """Barriers and sideways scrolling, in light and dark, wide and narrow."""
    found = []
    for scheme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found += [(name, scheme, *barrier) for barrier in barriers(page)]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append((name, width, "scrolls sideways"))
        page.screenshot(path=folder / f"{name}-{scheme}.png", full_page=True)
    page.set_viewport_size({"width": 1280, "height": 800})
    return found


@pytest.mark.any_database
def test_from_a_filter_to_a_reviewed_sample_and_a_verification(
    decided, product, visit, browser, tmp_path
):
    product.serve()
    page, found = visit("auditor", "/admin/audit/samples/"), []
    found += look_at(page, "no-samples", tmp_path)
    link(page, "refunds").click()
    page.get_by_label("Approver", exact=True).select_option("ann")
    button(page, "Find").click()
    expect(page.locator("#found tbody tr")).to_have_count(2)
    found += look_at(page, "refunds", tmp_path)

    button(page, "Draw a sample").click()
    link(page, "Review the next").click()
    for done, act in enumerate(("Sign off", "Flag")):
        expect(page.locator("#sample")).to_contain_text(f"{done} of 2 reviewed")
        page.get_by_label("Note").fill("Checked against the policy")
        button(page, act).click()
    expect(page.locator("#reviewed")).to_contain_text("2 of 2 reviewed, 1 flagged")
    found += look_at(page, "sample", tmp_path)
    with page.expect_download() as download:
        button(page, "Export with proof").click()
    download.value.save_as(file := tmp_path / "sample.html")
    assert "Flagged: 1" in run("audit_verify", "--bundle", file, "--key", run("audit_key"))
    with browser.new_page() as offline:
        offline.goto(file.as_uri())
        with offline.expect_download() as download:
            offline.get_by_role("link", name="Save them as CSV").click()
        copy = download.value.path()
        said = run("audit_verify", "--bundle", file, "--key", run("audit_key"), "--csv", copy)
        assert "is the bundle's list" in said
        found += look_at(offline, "bundle", tmp_path)
    for name in ("samples", "rights"):
        page.goto(f"/admin/audit/{name}/")
        found += look_at(page, name, tmp_path)

    eventually(lambda: health().seal.verified_at)
    Refund.objects.filter(pk=decided["one"].pk).update(amount=1)
    page.goto("/admin/audit/status/")
    button(page, "Verify now").click()
    page.wait_for_load_state()
    audit_jobs.verify_if_due()
    expect(page.locator("#broken")).to_contain_text("Buyer one")
    found += look_at(page, "status", tmp_path)
    assert found == []
