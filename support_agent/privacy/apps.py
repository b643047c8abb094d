from django.apps import AppConfig


class PrivacyConfig(AppConfig):
    name = "support_agent.privacy"

    def ready(self) -> None:
        # Models cannot be imported while this module loads.
        from audit.log import appended
        from support_agent.privacy import word_index

        appended.connect(word_index.forget_repeated_events)
