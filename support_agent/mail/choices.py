"""Who hears of which topic: what their role allows, and within that what they have chosen."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from support_agent.access.roles import Ability, abilities_of, people_who_can
from support_agent.mail.models import Choice, Topic

# What someone has to be able to do, for each topic that they may choose.
NEEDS = {
    Topic.APPROVALS: Ability.APPROVE,
    Topic.HAND_OFFS: Ability.CHAT,
    Topic.FAILURES: Ability.APPROVE,
    Topic.DECISIONS: Ability.CHAT,
    Topic.SUMMARY: Ability.READ,
}
OFF_BY_DEFAULT = (Topic.SUMMARY,)


def audience(topic: Topic) -> QuerySet[User]:
    """Those who are emailed about it. Each has an address."""
    if topic == Topic.ALERTS:
        return people_who_can(Ability.MANAGE).exclude(email="")
    people = people_who_can(NEEDS[topic]).exclude(email="")
    choices = Choice.objects.filter(topic=topic)
    if topic in OFF_BY_DEFAULT:
        return people.filter(pk__in=choices.filter(wanted=True).values("user"))
    return people.exclude(pk__in=choices.filter(wanted=False).values("user"))


def choices_of(user: User) -> dict[Topic, bool]:
    """Each topic that their role allows, and whether they want it."""
    chosen = dict(Choice.objects.filter(user=user).values_list("topic", "wanted"))
    abilities = abilities_of(user)
    return {
        topic: chosen.get(topic, topic not in OFF_BY_DEFAULT)
        for topic, needed in NEEDS.items()
        if needed in abilities
    }
