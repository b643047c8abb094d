from collections.abc import Callable
from typing import Any

import httpx2
from django import forms
from django.contrib import admin, messages
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from audit import log
from audit.admin import ReadOnlyAdmin
from audit.models import Entry
from orders import money, requests
from orders.actions.kind import kind_named
from orders.errors import Conflict
from orders.models import Action, Denial, Refund
from support_agent.access.roles import Ability, abilities_of
from support_agent.conversations.models import Run
from support_agent.webhooks import endpoints, manual_retries
from support_agent.webhooks.models import (
    Attempt,
    Delivery,
    Endpoint,
    EventType,
    OutgoingEvent,
    Party,
    Subscription,
)


class PartyAdmin(admin.ModelAdmin[Any]):
    """Secrets are never shown. These rows are made under Setup, or by commands."""

    # The filters beside deliveries and events follow it too.
    ordering = ["name"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return list(self.list_display)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        revoked = obj and obj.revoked_at
        return [field for field in self.list_display if field != "active" or revoked]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """A filter in the address could spell the secret out."""
        return False

    def save_model(self, request: HttpRequest, obj: Party, form: Any, change: bool) -> None:
        actor = log.actor_of(request.user.pk)
        values = {field: getattr(obj, field) for field in form.fields}
        content = {"active": obj.active, **values}
        endpoints.record("webhook.changed", actor, name=obj.name, **content)
        obj.save(update_fields=list(values))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Endpoint)
class EndpointAdmin(PartyAdmin):
    list_display = ["name", "kind", "active", "created_at", "old_secret_until"]


class SubscriptionForm(forms.ModelForm[Subscription]):
    types = forms.MultipleChoiceField(
        choices=EventType.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        label="Events to send",
        help_text="With none ticked they stay as they are. To send nothing, untick Active.",
    )

    def clean_types(self) -> list[str]:
        return sorted(set(self.cleaned_data["types"] or self.instance.types))


@admin.register(Subscription)
class SubscriptionAdmin(PartyAdmin):
    list_display = ["name", "host", "events_sent", "allow_private", "active", "old_secret_until"]
    form = SubscriptionForm

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return ["types" if field == "events_sent" else field for field in self.list_display]

    def host(self, subscription: Subscription) -> str:
        """The rest of a URL is often a secret too."""
        return httpx2.URL(subscription.url).host

    def events_sent(self, subscription: Subscription) -> str:
        return ", ".join(subscription.types)


class EventAdmin(ReadOnlyAdmin):
    search_fields = ["event_id__exact"]
    search_help_text = "An event's id"

    @admin.display(description="Conversation")
    def case(self, event: Delivery | OutgoingEvent) -> str:
        if not event.conversation_id:
            return ""
        address = reverse("conversation", args=[event.conversation_id])
        return format_html('<a href="{}">Open</a>', address)

    def has_repeat_permission(self, request: HttpRequest) -> bool:
        return Ability.MANAGE in abilities_of(request.user)

    def repeat(self, request: HttpRequest, events: QuerySet[Any], act: Callable[..., None]) -> None:
        queued = 0
        for key, event_id in events.values_list("pk", "event_id"):
            try:
                act(key, by=request.user)
                queued += 1
            except Conflict as conflict:
                messages.warning(request, f"{event_id} was left as it is. {conflict}")
        if queued:
            messages.success(request, f"Queued again: {queued}.")


@admin.register(Delivery)
class DeliveryAdmin(EventAdmin):
    list_display = ["received_at", "outcome", "type", "endpoint", "detail", "case"]
    fields = ["event_id", "endpoint", "type", "received_at", "outcome", "detail", "case", "body"]
    list_filter = ["status", "endpoint"]
    ordering = ["-received_at"]
    actions = ["run_again"]

    def get_queryset(self, request: HttpRequest) -> Any:
        case = OuterRef("conversation")
        by_policy = Denial.objects.filter(stream=case, override=None)
        # A request that its order cannot meet leaves only a log entry.
        otherwise = Entry.objects.filter(stream=case, kind="refund.denied")
        return (
            super()
            .get_queryset(request)
            .annotate(
                denied=Exists(by_policy) | Exists(otherwise),
                busy=Exists(Run.objects.open().filter(conversation=case)),
            )
            .prefetch_related(
                "conversation__stream__refunds__payouts", "conversation__stream__actions"
            )
        )

    @admin.display(description="What came of it", ordering="status")
    def outcome(self, delivery: Delivery) -> str:
        """What came of the event. Its refund is decided and paid after it has been processed."""
        case = delivery.conversation
        if delivery.status != Delivery.Status.DONE or not case:
            return delivery.get_status_display()
        made: list[requests.Request] = [*case.stream.actions.all(), *case.stream.refunds.all()]
        made.sort(key=lambda asked: asked.created_at)
        results = "; ".join(["Denied"] * vars(delivery)["denied"] + [*map(_summary, made)])
        if delivery.type != "refund.requested":
            # Its conversation can be about more than this event.
            done = "Passed on" if delivery.type == "message.received" else "Processed"
            return f"{done}. In its conversation: {results}" if results else done
        return results or ("Being decided" if vars(delivery)["busy"] else "No refund made")

    @admin.action(description="Run again", permissions=["repeat"])
    def run_again(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        self.repeat(request, deliveries, manual_retries.run_again)


def _summary(asked: requests.Request) -> str:
    status = asked.get_status_display()
    if isinstance(asked, Action):
        status = "Succeeded" if asked.status == Action.Status.SUCCEEDED else status
        text, mixed = f"{kind_named(asked.kind).label}: {status}", False
    else:
        amount = money.with_code(asked.amount, asked.currency)
        if asked.is_credit:
            status = "Issued" if asked.status == Refund.Status.SUCCEEDED else status
            amount += " of store credit"
        text, mixed = f"{status}: {amount}", len({part.gateway for part in asked.parts}) > 1
    if not asked.sandbox:
        return text
    return f"{text} ({'partly ' if mixed else ''}sandbox)"


class AttemptInline(admin.TabularInline[Attempt, OutgoingEvent]):
    model = Attempt

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True


@admin.register(OutgoingEvent)
class OutgoingEventAdmin(EventAdmin):
    list_display = ["created_at", "subscription", "type", "status", "result", "case"]
    fields = ["event_id", "subscription", "type", "created_at", "status", "due_at", "case", "body"]
    list_filter = ["status", "subscription", "type"]
    ordering = ["-created_at"]
    inlines = [AttemptInline]
    actions = ["send_again"]

    def get_queryset(self, request: HttpRequest) -> Any:
        latest = Attempt.objects.filter(event=OuterRef("pk")).order_by("-pk").values("result")[:1]
        return super().get_queryset(request).annotate(latest=Subquery(latest))

    @admin.display(description="Last result")
    def result(self, event: OutgoingEvent) -> str:
        return vars(event)["latest"] or ""

    @admin.action(description="Send again", permissions=["repeat"])
    def send_again(self, request: HttpRequest, events: QuerySet[OutgoingEvent]) -> None:
        self.repeat(request, events, manual_retries.send_again)
