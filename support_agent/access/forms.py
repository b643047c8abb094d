"""The admin's forms for users. They refuse a change that would leave the shop with no admin."""

from typing import Any

from django.contrib.auth import forms
from django.contrib.auth.models import User

from support_agent.access.rights import require_another_admin


class UserChangeForm(forms.UserChangeForm[User]):
    def clean(self) -> dict[str, Any] | None:
        roles = {group.name for group in self.cleaned_data.get("groups", ())}
        is_admin = "admin" in roles or self.instance.is_superuser
        if not (is_admin and self.cleaned_data.get("is_active")):
            require_another_admin(self.instance)
        return super().clean()


# Only the type stubs make this class generic.
class SetPasswordForm(forms.AdminPasswordChangeForm):  # type: ignore[type-arg]
    def clean(self) -> dict[str, Any] | None:
        cleaned = super().clean()
        if not self.cleaned_data["set_usable_password"]:
            # This form's page shows only the errors of its fields.
            require_another_admin(self.user, field="usable_password")
        return cleaned
