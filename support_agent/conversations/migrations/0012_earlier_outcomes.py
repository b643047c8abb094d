"""Earlier conversations get the topic and the outcome that their refunds and actions show."""

from typing import Any

from django.db import migrations
from django.db.models import F

TOPICS = {
    "cancel_order": "cancelling",
    "change_address": "address",
    "change_default_address": "address",
    "exchange": "exchange",
}


def fill(apps: Any, schema_editor: Any) -> None:
    conversations = apps.get_model("conversations", "Conversation").objects
    Action, Denial, Refund = (apps.get_model("orders", n) for n in ("Action", "Denial", "Refund"))
    requests = [
        (Denial.objects.all(), "return"),
        (Refund.objects.all(), "return"),
        *((Action.objects.filter(kind=kind), topic) for kind, topic in TOPICS.items()),
    ]
    for made, topic in requests:
        served = conversations.filter(stream__in=made.values("stream"))
        served.update(topic=topic, served_at=F("updated_at"))
    conversations.filter(helped=True).update(served_at=F("updated_at"))


class Migration(migrations.Migration):
    dependencies = [("conversations", "0011_topics_and_outcomes")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
