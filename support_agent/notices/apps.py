from django.apps import AppConfig


class NoticesConfig(AppConfig):
    name = "support_agent.notices"
    # Not "notices", which an app in SUPPORT_AGENT_APPS may well be called.
    label = "support_notices"
    verbose_name = "Notices"

    def ready(self) -> None:
        # Models cannot be imported while this module loads.
        from audit.log import appended
        from support_agent.notices import slack

        appended.connect(slack.queue_posts)
