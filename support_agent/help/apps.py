from django.apps import AppConfig
from django.db.models.signals import post_delete, post_migrate, post_save


class HelpConfig(AppConfig):
    name = "support_agent.help"
    # A shop's own app may be called "help".
    label = "help_articles"

    def ready(self) -> None:
        # Models cannot be imported while this module loads.
        from audit.log import appended
        from orders.models import PolicyText
        from support_agent.help import shopify, unanswered

        appended.connect(unanswered.store_questions)
        post_save.connect(shopify.copy_saved, PolicyText)
        post_delete.connect(shopify.remove_deleted, PolicyText)
        post_migrate.connect(shopify.copy_missing, self)
