import pytest
from playwright.sync_api import expect

from tests.support.shop import Api, add_order, refund


@pytest.mark.any_database
def test_the_api_can_be_tried_from_its_page_with_no_outside_request(product, visit):
    add_order()
    made, token = refund(), Api("staff").credentials.token
    product.serve()
    page = visit("staff", "/api/docs")

    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container input").fill(token)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).last.click()
    page.get_by_text("List refunds").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text(made.pk)
