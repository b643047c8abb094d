"""The audit log's keys, where its checkpoints go, and how often it is sealed and verified."""

import hashlib

from support_agent.settings.environment import HOME, keys, number, storage, text

AUDIT_MAC_KEYS = keys("audit-mac")
AUDIT_SIGNING_KEYS = keys("audit-signing")
# The log's public name. It is random, and stays the same when the other keys change.
AUDIT_ORIGIN = f"support-agent/{hashlib.sha256(keys('audit-origin')[0]).hexdigest()[:16]}"
AUDIT_CHECKPOINTS = text("SUPPORT_AGENT_CHECKPOINTS", str(HOME / "checkpoints"))
AUDIT_STORAGE = storage("SUPPORT_AGENT_CHECKPOINTS", AUDIT_CHECKPOINTS)
AUDIT_SEAL_SECONDS = number("SUPPORT_AGENT_SEAL_SECONDS", 5)
AUDIT_VERIFY_HOURS = min(number("SUPPORT_AGENT_VERIFY_HOURS", 24), 100 * 365 * 24)
AUDIT_CHECKPOINT_DAYS = min(number("SUPPORT_AGENT_CHECKPOINT_DAYS", 7), 100 * 365)
# Holds the rows of a list's bundle against its entries, which the log itself cannot interpret.
AUDIT_LIST_CHECK = "support_agent.review.list_rows.check"
# The checks of other tables against the log. Each takes a filter on `stream_id`, and yields faults.
AUDIT_CHECKS = [
    "orders.refunds.reconciliation.reconcile",
    "orders.actions.reconciliation.reconcile",
    "support_agent.review.checks.match_conversations",
    "support_agent.review.decision_checks.match_decisions",
    "support_agent.review.consent_checks.match_consent",
    "support_agent.review.photo_checks.match_photos",
    "orders.policies.match_policies",
]
