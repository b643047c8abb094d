from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.db.models.signals import post_migrate, post_save, pre_save


class AdminConfig(admin_apps.AdminConfig):
    default_site = "support_agent.access.site.AdminSite"


class AccessConfig(AppConfig):
    name = "support_agent.access"

    def ready(self) -> None:
        # Models cannot be imported while this module loads.
        from allauth.account.signals import password_reset
        from allauth.mfa.signals import authentication_failed

        from support_agent.access import changes, events
        from support_agent.access.groups import set_up_groups

        post_migrate.connect(set_up_groups, sender=self)
        user_logged_in.connect(events.record_sign_in)
        user_logged_out.connect(events.record_sign_out)
        user_login_failed.connect(events.record_failed_sign_in)
        authentication_failed.connect(events.record_wrong_code)
        password_reset.connect(events.record_password_reset)
        post_save.connect(events.record_superuser, sender="auth.User")
        pre_save.connect(changes.note_changes, sender="auth.User")
        post_save.connect(changes.act_on_changes, sender="auth.User")
