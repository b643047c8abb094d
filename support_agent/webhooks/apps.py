from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "support_agent.webhooks"

    def ready(self) -> None:
        # Models cannot be imported while this module loads.
        from audit.log import appending
        from support_agent.webhooks.outbox import follow_log

        appending.connect(follow_log)
