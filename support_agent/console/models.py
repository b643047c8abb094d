from django.conf import settings
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from orders.work import Work
from support_agent.conversations.models import Conversation


class Upload(Work):
    """A file of orders or products, from its preview to its report."""

    class Kind(models.TextChoices):
        ORDERS = "orders"
        PRODUCTS = "products"

    class Status(models.TextChoices):
        CHECKING = "checking", "Checking"
        UNCLEAR = "unclear", "Needs an answer"
        READY = "ready", "Ready to import"
        IMPORTING = "importing", "Importing"
        DONE = "done", "Imported"
        FAILED = "failed", "Failed"

    WAITING = (Status.UNCLEAR, Status.READY)

    name = models.CharField(max_length=255)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.ORDERS)
    size = models.PositiveBigIntegerField()
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=10, choices=Status, default=Status.CHECKING)
    options = models.JSONField(default=dict)
    # Why the file as a whole could not be read, and the option that would help.
    problem = models.TextField(blank=True)
    needs = models.CharField(max_length=20, blank=True)
    # The preview, and then the import so far. It quotes the file, so it holds personal data.
    report = models.JSONField(null=True)
    percent = models.PositiveSmallIntegerField(default=0)
    # Rises with each preview, so that a person confirms only the one that they saw.
    preview_number = models.PositiveIntegerField(default=0)


class UploadPart(models.Model):
    """The file is in the database because the web server and the workers may share no disk."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="parts", db_index=False)
    number = models.PositiveIntegerField()
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upload", "number"], name="part_once")]


class SavedReply(models.Model):
    """Words that staff use often, with placeholders for a customer's and an order's facts."""

    title = models.CharField(max_length=80, unique=True)
    text = models.TextField()

    class Meta:
        ordering = [Lower("title"), "pk"]

    def __str__(self) -> str:
        return self.title


class Typing(models.Model):
    """Someone is writing a reply. It is in the database so that every web process knows."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["conversation", "user"], name="typing_once")]
