"""Keeping the roles' groups, and their rights in the admin, in step with the code."""

from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission

from support_agent.access.roles import ROLES, Ability

ADMIN_PERMISSIONS = {
    Ability.AUDIT: ["view_stream"],
    Ability.MANAGE: [
        *("view_user", "add_user", "change_user", "view_token", "change_token"),
        *("view_endpoint", "change_endpoint", "view_delivery"),
        *("view_subscription", "change_subscription", "view_outgoingevent"),
        *("view_customer", "change_customer"),
        *("view_accessattempt", "delete_accessattempt"),
    ],
}


def set_up_groups(**signal: object) -> None:
    # Django makes permissions app by app, and has not reached the later ones yet.
    for app in apps.get_app_configs():
        create_permissions(app, verbosity=0)
    for role, abilities in ROLES.items():
        names = [name for ability in abilities for name in ADMIN_PERMISSIONS.get(ability, ())]
        group, _ = Group.objects.get_or_create(name=role)
        group.permissions.set(Permission.objects.filter(codename__in=names))
