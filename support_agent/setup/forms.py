from typing import Any

from django import forms

from support_agent.webhooks.endpoints import MAX_OVERLAP_HOURS
from support_agent.webhooks.models import Endpoint, EventType, Party

EVENTS = {
    EventType.REFUND: "A refund’s status changes",
    EventType.ACTION: "An action’s status changes",
    EventType.REPLY: "A reply is written",
    EventType.HAND_OFF: "A conversation needs a person",
}


class TestEmailForm(forms.Form):
    to = forms.EmailField(label="Send a test email to", max_length=254)


class SwitchForm(forms.Form):
    on = forms.BooleanField(required=False)


class SecretForm(forms.Form):
    secret = forms.CharField(
        required=False,
        empty_value=None,
        max_length=255,
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
        help_text="Leave it empty to have one made. If the other side chooses it, paste theirs.",
    )


class NewPartyForm(SecretForm):
    name = forms.SlugField(
        max_length=50,
        help_text="Letters, digits, - and _, such as helpdesk.",
        error_messages={"invalid": "Use only letters, digits, - and _."},
    )


class EndpointForm(NewPartyForm):
    field_order = ["kind", "name", "secret"]
    kind = forms.ChoiceField(
        label="Sender",
        initial=Endpoint.Kind.STANDARD,
        choices=[
            (Endpoint.Kind.STANDARD, "Your shop or helpdesk (Standard Webhooks)"),
            (Endpoint.Kind.STRIPE, "Stripe"),
            (Endpoint.Kind.SHOPIFY, "Shopify"),
        ],
    )

    def clean_secret(self) -> str | None:
        secret: str | None = self.cleaned_data["secret"]
        if not secret and self.cleaned_data.get("kind") == Endpoint.Kind.STRIPE:
            raise forms.ValidationError("Paste the signing secret that Stripe shows.")
        return secret


class EventsForm(forms.Form):
    types = forms.MultipleChoiceField(
        label="Events to send",
        choices=[(kind, f"{words} ({kind})") for kind, words in EVENTS.items()],
        initial=EventType.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Tick at least one."},
    )


class SubscriptionForm(NewPartyForm, EventsForm):
    field_order = ["name", "url", "types", "secret"]
    # The service checks it, as it does the command's.
    url = forms.CharField(
        label="Address",
        max_length=2000,
        help_text="Like https://helpdesk.example.com/events. Only its host is shown afterwards.",
    )


class RotateForm(SecretForm):
    field_order = ["overlap_hours", "secret"]
    overlap_hours = forms.IntegerField(
        label="Hours that the old secret still counts",
        min_value=0,
        max_value=MAX_OVERLAP_HOURS,
        initial=24,
        help_text="Time for the other side to switch. After a leak, 0.",
    )
    # Reloading the page that shows the new secret posts the form again. A second rotation would
    # end the secret that the other side still uses.
    rotation = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, party: Party, data: Any = None) -> None:
        until = party.old_secret_until
        self.last_rotation = until.isoformat() if until else ""
        super().__init__(data, initial={"rotation": self.last_rotation})

    @property
    def is_outdated(self) -> bool:
        return (self["rotation"].data or "") != self.last_rotation
