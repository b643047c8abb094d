from datetime import UTC, datetime
from uuid import uuid4

import standardwebhooks


def signed_headers(secret, body, event_id=None, at=None):
    event_id, at = event_id or f"msg_{uuid4().hex}", at or datetime.now(UTC)
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(event_id, at, body),
    }
