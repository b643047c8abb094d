"""The four roles, which are Django groups, and what each may do."""

from collections.abc import Iterable
from enum import StrEnum

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Q, QuerySet


class Ability(StrEnum):
    READ = "read"
    CHAT = "chat"
    APPROVE = "approve"
    AUDIT = "audit"
    MANAGE = "manage"


ROLES: dict[str, frozenset[Ability]] = {
    "staff": frozenset({Ability.READ, Ability.CHAT}),
    "approver": frozenset({Ability.READ, Ability.CHAT, Ability.APPROVE}),
    "auditor": frozenset({Ability.READ, Ability.AUDIT}),
    "admin": frozenset(Ability),
}


def abilities_of(user: User | AnonymousUser) -> frozenset[Ability]:
    if not isinstance(user, User) or not user.is_active:
        return frozenset()
    names: Iterable[str] = ["admin"] if user.is_superuser else (g.name for g in user.groups.all())
    return frozenset().union(*(ROLES.get(name, ()) for name in names))


def roles_of(user: User) -> list[str]:
    names = {group.name for group in user.groups.all()}
    return sorted(names | {"admin"} if user.is_superuser else names)


def people_who_can(ability: Ability) -> QuerySet[User]:
    roles = [name for name, abilities in ROLES.items() if ability in abilities]
    people = User.objects.filter(Q(groups__name__in=roles) | Q(is_superuser=True), is_active=True)
    return people.distinct().order_by("username")
