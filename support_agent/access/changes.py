"""What follows when a user is saved, whether by the admin, the console or a command."""

from collections.abc import Collection

from axes.utils import reset
from django.contrib.auth.models import User

from support_agent.access import accounts

WATCHED = ("username", "password", "is_active")


def note_changes(instance: User, update_fields: Collection[str] | None, **signal: object) -> None:
    """Before the save, keep the stored value of each watched field that is about to change."""
    fields = [name for name in WATCHED if update_fields is None or name in update_fields]
    stored = User.objects.filter(pk=instance.pk).values(*fields).first() if fields else None
    vars(instance)["old_values"] = {
        name: value for name, value in (stored or {}).items() if value != getattr(instance, name)
    }


def act_on_changes(instance: User, created: bool, raw: bool, **signal: object) -> None:
    old = vars(instance).pop("old_values")
    # Only the admin and the People page set this.
    by = vars(instance).pop("changed_by", None)
    if raw:
        return
    if created or "password" in old:
        reset(username=instance.username)
    if "username" in old:
        accounts.record(
            instance, "user.renamed", by=by, was=old["username"], name=instance.username
        )
    if "is_active" in old:
        # On enabling too, since the first release left a disabled user's sessions and tokens.
        accounts.end_access(instance, by=by)
        # Those pages log the change themselves, once the roles are saved too.
        if not by:
            accounts.record_change(instance, ["is_active"], by=None)
