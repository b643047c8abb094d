from django.conf import settings
from django.db import models
from django.utils import timezone


class Token(models.Model):
    """An API token. Only its hash is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    # The first characters, for telling tokens apart.
    hint = models.CharField(max_length=12)
    role = models.CharField(max_length=20)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.hint}…"


class ApprovalLimit(models.Model):
    """The largest refund that a person may approve. orders/approvals.py enforces it."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="approval_limits"
    )
    currency = models.CharField(max_length=3)
    amount = models.PositiveBigIntegerField()

    class Meta:
        ordering = ["currency"]
        constraints = [
            models.UniqueConstraint(fields=["user", "currency"], name="one_limit_per_currency")
        ]


class Invitation(models.Model):
    """A link with which one person can make an account. Only the hash of its secret is kept."""

    class Status(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        WITHDRAWN = "withdrawn"

    email = models.EmailField()
    role = models.CharField(max_length=20)
    # Minor units by currency.
    limits = models.JSONField(default=dict)
    digest = models.CharField(max_length=64, unique=True)
    invited_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    expires_at = models.DateTimeField()

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()


class SignInRules(models.Model):
    """At most one row."""

    approvers_need_second_factor = models.BooleanField(default=False)
