"""Who has a second factor, and who must."""

from datetime import datetime

from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User

from support_agent.access.models import SignInRules
from support_agent.access.roles import Ability, abilities_of


def is_required() -> bool:
    return SignInRules.objects.filter(approvers_need_second_factor=True).exists()


def is_required_of(user: User) -> bool:
    return is_required() and Ability.APPROVE in abilities_of(user)


def is_on_for(user: User) -> bool:
    return on_since(user) is not None


def on_since(user: User) -> datetime | None:
    apps = Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP)
    since: datetime | None = apps.values_list("created_at", flat=True).first()
    return since
