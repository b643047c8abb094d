from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command

from orders.models import Store
from orders.shopify import connection
from support_agent.webhooks.endpoints import add_endpoint, add_subscription
from support_agent.webhooks.models import Delivery, Endpoint, OutgoingEvent, Subscription
from tests.console.reading import table, words
from tests.setup.reading import logged, press, secret_in
from tests.support import servers
from tests.support.shop import add_order, deliver, faults, fresh, later, refund, user, work
from tests.support.subscriber import Subscriber

REFUND = "refund.status_changed"


def status_with(secret, name="shop"):
    return deliver(SimpleNamespace(name=name, secret=secret), "anything", {}).status_code


def rotate(admin, name="shop", **form):
    return admin.post(f"/setup/webhooks/{name}/rotate", {"overlap_hours": 24, **form})


def subscribe(admin, url, **form):
    return admin.post(
        "/setup/new-subscription", {"name": "desk", "url": url, "types": REFUND, **form}
    )


@pytest.fixture
def desk():
    with servers.serving(Subscriber()) as stand_in:
        yield stand_in


def test_a_new_webhooks_secret_works_and_is_shown_once(admin):
    answer = admin.post("/setup/new-webhook", {"name": "shop", "kind": "standard"})
    secret = secret_in(answer)
    assert status_with(secret) == 202
    assert "no-store" in answer["Cache-Control"]
    assert secret not in admin.get("/setup/webhooks/shop").text
    actor = f"user:{user('admin').pk}"
    assert logged("webhook.added") == [{"actor": actor, "name": "shop", "kind": "standard"}]


def test_stripes_secret_is_kept_and_not_shown_back(admin):
    form = {"name": "stripe", "kind": "stripe", "secret": "whsec_theirs"}
    assert "whsec_theirs" not in admin.post("/setup/new-webhook", form, follow=True).text
    assert Endpoint.objects.get().secret == "whsec_theirs"


def test_shopifys_webhook_stores_and_shows_no_secret(admin, shopify, settings):
    page = admin.post("/setup/new-webhook", {"name": "store", "kind": "shopify"}, follow=True).text
    assert settings.SHOPIFY_CLIENT_SECRET not in page
    assert Endpoint.objects.get().secret == ""


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"name": "my shop"}, "Name: Use only letters"),
        ({"name": "shop"}, "Name: A webhook or subscription named 'shop' already exists"),
        ({"secret": "short"}, "Secret: A secret is whsec_"),
        ({"kind": "stripe"}, "Secret: Paste the signing secret"),
        ({"kind": "shopify"}, "Secret: Shopify signs with the app's client secret"),
    ],
)
def test_a_mistake_names_its_field_and_keeps_what_was_typed(admin, hook, form, message):
    form = {"name": "other", "kind": "standard", **form}
    page = admin.post("/setup/new-webhook", form).text
    assert message in words(page)
    assert f'value="{form["name"]}"' in page
    assert Endpoint.objects.count() == 1


def test_both_secrets_count_during_a_rotation(admin, hook):
    new = secret_in(rotate(admin, overlap_hours=1))
    assert status_with(new) == 202
    assert status_with(hook.secret) == 202
    with later(hours=2):
        assert status_with(hook.secret) == 401
    assert logged("webhook.rotated")[0]["actor"] == f"user:{user('admin').pk}"


def test_reloading_the_page_neither_rotates_again_nor_shows_the_secret(admin, hook):
    new = secret_in(rotate(admin))
    assert secret_in(rotate(admin)) is None
    assert fresh(hook).secrets == [new, hook.secret]


def test_a_page_that_is_current_can_rotate_again(admin, hook):
    rotation = rotate(admin).context["rotate_form"]["rotation"].value()
    assert secret_in(rotate(admin, rotation=rotation)) == fresh(hook).secret


def test_stripes_secret_cannot_be_made_up(admin):
    add_endpoint("stripe", "stripe", "whsec_theirs")
    assert "Secret: Stripe chooses this secret" in words(rotate(admin, "stripe").text)
    assert Endpoint.objects.get().secrets == ["whsec_theirs"]


def test_a_revoked_secret_never_counts_again(admin, hook):
    second = secret_in(rotate(admin))
    admin.post("/setup/webhooks/shop/revoke")
    assert status_with(second) == 404
    assert "Give it a new secret first" in press(admin, "/setup/webhooks/shop/switch", on="on")

    third = secret_in(rotate(admin))
    admin.post("/setup/webhooks/shop/switch", {"on": "on"})
    assert status_with(third) == 202
    assert status_with(second) == 401
    assert status_with(hook.secret) == 401
    assert len(logged("webhook.revoked")) == 1
    assert faults() == []


def test_the_admin_cannot_switch_a_revoked_webhook_on(admin, hook):
    admin.post("/setup/webhooks/shop/revoke")
    saved = admin.post(f"/admin/webhooks/endpoint/{hook.pk}/change/", {"active": "on"})
    assert saved.status_code == 302
    assert not fresh(hook).active


def test_switching_off_keeps_the_secret(admin, hook):
    admin.post("/setup/webhooks/shop/switch")
    assert status_with(hook.secret) == 404
    admin.post("/setup/webhooks/shop/switch", {"on": "on"})
    assert status_with(hook.secret) == 202


@pytest.mark.parametrize("kind", ["standard", "stripe", "shopify"])
def test_a_test_event_arrives_by_the_public_address(admin, shopify, kind):
    connection.store()
    add_endpoint("in", kind)
    assert "accepted: HTTP 202" in press(admin, "/setup/webhooks/in/test")
    work()
    assert Delivery.objects.get().detail == "A test, which changes nothing."
    assert Store.objects.get().last_webhook_at is None


@pytest.mark.parametrize(("status", "message"), [(502, "HTTP 502"), (200, "did not arrive here")])
def test_a_public_address_that_does_not_lead_here(admin, hook, proxy, status, message):
    proxy.status = status
    page = press(admin, "/setup/webhooks/shop/test")
    assert "The test event failed" in page
    assert message in page


def test_a_delivery_is_listed_and_run_again(admin, hook):
    deliver(hook, "order.upserted", {"id": "no lines"})
    work()
    [row] = table(admin.get("/setup/webhooks/shop").text)
    assert row["Status"] == "Handed off"
    admin.post(f"/setup/deliveries/{Delivery.objects.get().pk}/again")
    assert Delivery.objects.get().status == "waiting"


def test_deliveries_are_paged(admin, hook):
    Delivery.objects.bulk_create(Delivery(endpoint=hook, event_id=n) for n in range(31))
    assert len(table(admin.get("/setup/webhooks/shop?page=2").text)) == 1


def test_a_subscriber_verifies_the_test_event_with_the_secret_that_was_shown(admin, desk):
    add_subscription("desk", f"{desk.url}/private-path", allow_private=True)
    desk.secret = secret_in(rotate(admin, "desk", overlap_hours=0))
    page = press(admin, "/setup/webhooks/desk/test")
    assert [event["type"] for event in desk.events()] == ["webhook.test"]
    assert "accepted: HTTP 200" in page
    assert "private-path" not in page
    assert logged("webhook.tested")[0]["result"] == "HTTP 200."


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_the_page_refuses_a_private_address_as_the_command_does(admin, desk, host):
    url = desk.url.replace("http://127.0.0.1", f"https://{host}")
    page = subscribe(admin, url).text
    with pytest.raises(CommandError, match=r"is a private address.*--allow-private"):
        call_command("add_subscription", "desk", url)
    assert f"Address: {host.strip('[]')} is a private address" in words(page)
    assert f'value="{url}"' in page
    assert not Subscription.objects.exists()


def test_a_new_subscriptions_secret_is_shown_once(admin):
    secret = secret_in(subscribe(admin, "https://desk.example.com/in"))
    assert secret == Subscription.objects.get().secret
    assert secret not in admin.get("/setup/webhooks/desk").text


def test_the_page_cannot_allow_a_private_address(admin, desk):
    page = subscribe(admin, desk.url, allow_private="on").text
    assert "is a private address. Only whoever runs this server" in words(page)
    assert not Subscription.objects.exists()


@pytest.mark.parametrize("allowed", [True, False])
def test_no_page_changes_where_a_subscription_may_send(admin, subscriber, allowed):
    Subscription.objects.update(allow_private=allowed)
    before = Subscription.objects.get()
    form = {"url": f"{subscriber.url}/other", "allow_private": "on", "types": REFUND}
    form |= {"overlap_hours": 0, "on": "on", "active": "on"}
    pages = [f"/setup/webhooks/desk/{act}" for act in ("events", "rotate", "switch")]
    pages.append(f"/admin/webhooks/subscription/{before.pk}/change/")

    assert [admin.post(page, form).status_code for page in pages] == [302, 200, 302, 302]
    assert fresh(before).url == before.url
    assert fresh(before).allow_private == allowed


def test_a_test_event_passes_the_guard_too(admin, subscriber):
    Subscription.objects.update(allow_private=False)
    assert "leads to a private address" in press(admin, "/setup/webhooks/desk/test")
    assert subscriber.requests == []


def test_a_failed_test_changes_nothing(admin, subscriber):
    subscriber.answers = [410]
    assert "failed. HTTP 410" in press(admin, "/setup/webhooks/desk/test")
    assert Subscription.objects.get().active
    assert not OutgoingEvent.objects.exists()


def test_a_revoked_subscription_is_sent_nothing(admin, subscriber):
    add_order()
    refund()
    admin.post("/setup/webhooks/desk/revoke")
    admin.post("/setup/webhooks/desk/test")
    work()
    assert subscriber.requests == []


def test_an_event_shows_its_last_try_and_is_sent_again(admin, subscriber):
    subscriber.answers = [500]
    add_order()
    refund()
    work()
    [row] = table(admin.get("/setup/webhooks/desk").text)
    assert "Try 1: HTTP 500" in row["Event"]
    admin.post(f"/setup/events/{OutgoingEvent.objects.get().pk}/again")
    work()
    assert OutgoingEvent.objects.get().status == "delivered"


def test_the_events_are_chosen_again(admin, subscriber):
    assert "Events to send: Tick at least one" in press(admin, "/setup/webhooks/desk/events")
    admin.post("/setup/webhooks/desk/events", {"types": REFUND})
    assert Subscription.objects.get().types == [REFUND]
    assert logged("subscription.changed")[0]["types"] == [REFUND]
