import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program
from tests.support.shop import signed_in

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def complaints():
    """Console errors, and requests that leave our own server. A test may clear those it causes."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def visit(browser, product, complaints):
    contexts = []

    def open_page(role, path="/"):
        context = browser.new_context(
            base_url=product.url, permissions=["clipboard-read", "clipboard-write"]
        )
        contexts.append(context)
        session = signed_in(role).cookies["sessionid"].value
        context.add_cookies([{"name": "sessionid", "value": session, "url": product.url}])
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda r: r.url.startswith(product.url) or complaints.append(r.url))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
