from django.urls import path

from support_agent.setup.views import steps, webhooks

urlpatterns = [
    path("setup", steps.checklist, name="setup"),
    path("setup/dismiss", steps.dismiss, name="dismiss_setup"),
    path("setup/skip/<slug:name>", steps.skip, name="skip_step"),
    path("setup/check/<slug:name>", steps.check, name="setup_check"),
    path("setup/orders", steps.orders, name="setup_orders"),
    path("setup/model", steps.model, name="setup_model"),
    path("setup/email", steps.email, name="setup_email"),
    path("setup/widget", steps.widget, name="setup_widget"),
    path("setup/widget/preview", steps.preview, name="widget_preview"),
    path("setup/webhooks", webhooks.list_endpoints, name="setup_webhooks"),
    path("setup/subscriptions", webhooks.list_subscriptions, name="setup_subscriptions"),
    path("setup/new-webhook", webhooks.new_endpoint, name="new_webhook"),
    path("setup/new-subscription", webhooks.new_subscription, name="new_subscription"),
    path("setup/webhooks/<slug:name>", webhooks.webhook, name="setup_webhook"),
    path("setup/webhooks/<slug:name>/rotate", webhooks.rotate, name="rotate_webhook"),
    path("setup/webhooks/<slug:name>/revoke", webhooks.revoke, name="revoke_webhook"),
    path("setup/webhooks/<slug:name>/switch", webhooks.switch, name="switch_webhook"),
    path("setup/webhooks/<slug:name>/events", webhooks.choose_events, name="choose_events"),
    path("setup/webhooks/<slug:name>/test", webhooks.send_test, name="test_webhook"),
    path("setup/deliveries/<int:key>/again", webhooks.run_again, name="run_delivery_again"),
    path("setup/events/<int:key>/again", webhooks.send_again, name="send_event_again"),
]
