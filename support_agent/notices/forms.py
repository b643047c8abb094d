from collections.abc import Collection, Iterable

from django import forms
from django.http import QueryDict

from support_agent.mail.models import Topic
from support_agent.notices.summary import HOUR

MEANINGS = {
    Topic.APPROVALS: "A request needs approval, or has left something to do in the shop.",
    Topic.HAND_OFFS: "Customers are waiting for a person. At most one message in ten minutes.",
    Topic.FAILURES: "A refund or a change to an order has failed, or a refund has come back.",
    Topic.DECISIONS: "Something that you asked for was approved or rejected, or has expired.",
    Topic.SUMMARY: f"Yesterday’s figures and what is waiting, at {HOUR:02}:00 in the shop’s time.",
    Topic.ALERTS: "The problems that administrators always hear of.",
}


class TopicsForm(forms.Form):
    topics = forms.MultipleChoiceField(
        required=False, error_messages={"invalid_choice": "“%(value)s” cannot be chosen here."}
    )

    def __init__(
        self, offered: Iterable[Topic], chosen: Collection[str], data: QueryDict | None
    ) -> None:
        super().__init__(data, initial={"topics": chosen})
        self.offered = list(offered)
        field = self.fields["topics"]
        assert isinstance(field, forms.MultipleChoiceField)
        field.choices = [(topic.value, topic.label) for topic in self.offered]

    def boxes(self) -> list[tuple[Topic, str, bool]]:
        """Each topic, what it means, and whether it is ticked."""
        ticked = self["topics"].value()
        return [(topic, MEANINGS[topic], topic in ticked) for topic in self.offered]
