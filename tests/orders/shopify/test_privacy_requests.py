import json

import pytest
from django.test import Client

from audit.models import Entry
from orders.models import Customer, Order
from support_agent.privacy import legal_holds
from support_agent.webhooks import manual_retries
from support_agent.webhooks.models import Delivery
from tests.orders.shopify.posting import PATH, bring_in, cases, handled, post, rely_on_webhooks
from tests.support.shop import (
    every_stored_text,
    user,
    work,
    work_later,
)


@pytest.fixture
def api(api):
    rely_on_webhooks()
    return api


@pytest.fixture
def ada(api):
    found = api.add_customer("ada@example.com", "Ada Lovelace")
    api.add_order(customer=found)
    api.add_order(customer=api.add_customer("bob@example.com", "Bob Stone"))
    bring_in()
    return found


def test_a_request_to_redact_erases_the_customer_and_a_sync_does_not_bring_them_back(api, ada):
    shop_id = Customer.objects.get(name="Ada Lovelace").shop_id
    handled(api, "customers/update", ada)

    delivery = handled(api, "customers/redact", ada)
    handled(api, "customers/update", ada)
    bring_in()

    assert delivery.status == "done"
    assert Entry.objects.filter(kind="customer.erased").count() == 1
    assert "ada@example.com" not in every_stored_text()
    assert "bob@example.com" in every_stored_text()
    assert not Delivery.objects.filter(body__contains=shop_id).exists()


def test_a_guest_is_found_by_their_orders_and_another_customer_is_not(api, ada):
    api.add_order(email="guest@example.com", guest=True)
    bring_in()
    orders = Order.objects.exclude(customer__name="Ada Lovelace")
    body = {
        "shop_domain": api.shop,
        "customer": {"email": "guest@example.com"},
        "orders_to_redact": [int(order.shopify_id) for order in orders],
    }

    handled(api, "customers/redact", body=body)

    assert "guest@example.com" not in every_stored_text()
    assert "bob@example.com" in every_stored_text()


def test_an_erasure_that_cannot_be_made_goes_to_staff_and_can_be_run_again(api, ada):
    customer, admin = Customer.objects.get(name="Ada Lovelace"), user("admin")
    legal_holds.place(customer, "A lawsuit", by=admin)
    delivery = handled(api, "customers/redact", ada)
    work_later(minutes=10)

    [case] = cases()
    assert case.customer == customer
    assert f"/admin/orders/customer/{customer.pk}/change/" in case.needs_person
    assert "lawsuit" not in case.needs_person

    legal_holds.lift(customer, by=admin)
    manual_retries.run_again(delivery.pk, by=admin)
    work()

    assert "ada@example.com" not in every_stored_text()


def test_a_request_for_data_tells_staff_how_to_export_it(api, ada):
    handled(api, "customers/data_request", ada)

    [case] = cases()
    assert case.customer.name == "Ada Lovelace"
    assert case.needs_person.endswith(f"/admin/orders/customer/{case.customer.pk}/change/")


def test_a_request_about_a_stranger_is_ignored_and_keeps_nothing(api):
    delivery = handled(api, "customers/redact", api.add_customer("eve@example.com", "Eve Adams"))
    assert delivery.status == "ignored"
    assert delivery.body == ""


def test_a_request_to_redact_the_shop_erases_nothing_and_tells_staff(api, ada):
    handled(api, "shop/redact")
    assert ["delete its database" in case.needs_person for case in cases()] == [True]
    assert "ada@example.com" in every_stored_text()


@pytest.mark.parametrize("topic", ["customers/redact", "shop/redact"])
@pytest.mark.parametrize("real", ["customers/update", "customers/data_request", "orders/create"])
def test_another_webhook_cannot_be_passed_off_as_a_privacy_request(api, topic, real):
    order = api.add_order()
    webhook = api.webhook(real, order if real == "orders/create" else order.customer)
    webhook.headers["X-Shopify-Topic"] = topic
    assert webhook.post(Client(), PATH).status_code == 400


def test_a_privacy_request_of_another_store_is_refused_whatever_its_headers_say(api, ada):
    body = json.loads(api.webhook("customers/redact", ada).body)
    body["shop_domain"] = "another.myshopify.com"
    assert post(api, "customers/redact", body=body).status_code == 401
