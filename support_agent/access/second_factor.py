"""Who has a second factor, and who must."""

from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User

from support_agent.access.models import SignInRules
from support_agent.access.roles import Ability, abilities_of


def is_required() -> bool:
    return SignInRules.objects.filter(approvers_need_second_factor=True).exists()


def is_required_of(user: User) -> bool:
    return is_required() and Ability.APPROVE in abilities_of(user)


def is_on_for(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists())
