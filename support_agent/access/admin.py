from typing import Any, cast

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from audit.admin import ReadOnlyAdmin
from support_agent.access import accounts, forms
from support_agent.access.models import Token
from support_agent.access.roles import Ability, abilities_of

# The groups are the roles in roles.py, so they cannot be edited.
admin.site.unregister(Group)
admin.site.unregister(User)
# allauth's own pages would let a superuser change how people sign in, with nothing logged.
admin.site.unregister([EmailAddress, Authenticator, SocialAccount, SocialApp, SocialToken])


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin[User]):
    form = forms.UserChangeForm
    change_password_form = forms.SetPasswordForm
    list_display = ["username", "email", "is_active"]
    list_filter = ["groups", "is_active"]
    fieldsets = [(None, {"fields": ["username", "password", "email", "is_active", "groups"]})]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """The log refers to users by id, so they are deactivated and never deleted."""
        return False

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        # For the receivers in changes.py, which log what they do in this person's name.
        vars(obj)["changed_by"] = request.user
        super().save_model(request, obj, form, change)

    def log_addition(self, request: HttpRequest, obj: User, message: Any) -> Any:
        accounts.record(obj, "user.added", by=cast(User, request.user), name=obj.username)
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: User, message: Any) -> Any:
        """Django calls this for a new password too."""
        accounts.record_change(obj, message, by=cast(User, request.user))
        return super().log_change(request, obj, message)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        with transaction.atomic():
            return super().user_change_password(request, id, form_url)


@admin.register(Token)
class TokenAdmin(ReadOnlyAdmin):
    list_display = ["hint", "user", "role", "created_at", "revoked_at"]
    exclude = ["digest"]
    actions = ["revoke"]

    @admin.action(description="Revoke the selected tokens", permissions=["revoke"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        for token in tokens:
            accounts.revoke(token, by=cast(User, request.user))

    def has_revoke_permission(self, request: HttpRequest) -> bool:
        return Ability.MANAGE in abilities_of(request.user)
