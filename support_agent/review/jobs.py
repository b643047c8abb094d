from django.conf import settings

from support_agent.review import tending
from support_agent.schedule import Every

# With nothing to seal, how often the database is still held to the published checkpoint.
IDLE_SECONDS = 60

JOBS = [
    Every(settings.AUDIT_SEAL_SECONDS, tending.seal_if_pending),
    Every(IDLE_SECONDS, tending.tend),
]
