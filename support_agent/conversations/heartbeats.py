"""Whether any worker is alive, so that a page can say so instead of spinning."""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from support_agent.conversations.models import Heartbeat

INTERVAL_SECONDS = 3
SILENCE = timedelta(seconds=12)


def beat(worker: UUID) -> None:
    now = timezone.now()
    if not Heartbeat.objects.filter(worker=worker).update(seen_at=now):
        Heartbeat.objects.filter(seen_at__lt=now - timedelta(days=1)).delete()
        Heartbeat.objects.create(worker=worker, seen_at=now)


def retire(worker: UUID) -> None:
    Heartbeat.objects.filter(worker=worker).delete()


def workers_alive() -> int:
    return Heartbeat.objects.filter(seen_at__gte=timezone.now() - SILENCE).count()
