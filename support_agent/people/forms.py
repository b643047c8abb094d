from typing import Any

from allauth.account import forms as allauth
from django import forms
from django.contrib.auth.forms import UserCreationForm, UsernameField
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from orders import money
from support_agent.access.roles import ROLES

PASSWORD_HELP = "At least 12 characters, and not a common password."
ROLE_CHOICES = [
    ("staff", "Staff: answers customers"),
    ("approver", "Approver: also approves money"),
    ("auditor", "Auditor: reads all, changes nothing"),
    ("admin", "Admin: does everything"),
]
MAX_LIMITS = 50


class SignInForm(allauth.LoginForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Scripts and password managers know this field as `username`.
        del self.fields["login"]
        self.fields["username"] = UsernameField(
            label="Name or email", max_length=254, widget=forms.TextInput({"autofocus": True})
        )
        self.fields["password"].help_text = ""
        self.fields["password"].widget.attrs.pop("placeholder")
        self.order_fields(["username", "password"])

    def clean_username(self) -> str:
        """Turn an address into its owner's name, so that django-axes counts both as one."""
        typed: str = self.cleaned_data["username"]
        owners = User.objects.filter(email__iexact=typed, is_active=True)
        names = list(owners.values_list("username", flat=True)[:2])
        is_address = len(names) == 1 and not User.objects.filter(username=typed).exists()
        self.cleaned_data["login"] = names[0] if is_address else typed
        return typed


class AskForResetForm(allauth.ResetPasswordForm):
    def clean_email(self) -> str:
        """Use today's address only. allauth would also accept those that a person once had."""
        email: str = self.cleaned_data["email"]
        owners = User.objects.filter(email__iexact=email, is_active=True)
        self.users = [user for user in owners if user.has_usable_password()]
        return email


class ResetForm(allauth.ResetPasswordKeyForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = PASSWORD_HELP
        for name, label in (("password1", "New password"), ("password2", "The same again")):
            self.fields[name].label = label
            self.fields[name].widget.attrs.pop("placeholder")


class AcceptForm(UserCreationForm[User]):
    def __init__(self, *args: Any, with_password: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        name, again = self.fields["username"], self.fields["password2"]
        name.label, name.help_text = (
            "Name",
            "Colleagues will see it. No spaces.",
        )
        again.label, again.help_text = "The same again", ""
        self.fields["password1"].help_text = PASSWORD_HELP
        self.fields["password1"].required = again.required = with_password


class InviteForm(forms.Form):
    email = forms.EmailField(max_length=254)
    role = forms.ChoiceField(choices=ROLE_CHOICES)


class PersonForm(forms.Form):
    email = forms.EmailField(
        max_length=254, required=False, help_text="Notices and password resets go here."
    )
    roles = forms.MultipleChoiceField(
        choices=ROLE_CHOICES, required=False, widget=forms.CheckboxSelectMultiple
    )
    active = forms.BooleanField(
        required=False,
        help_text="Disabling someone signs them out and revokes their API tokens.",
    )


class LimitForm(forms.Form):
    currency = forms.CharField(max_length=3, required=False)
    amount = forms.CharField(
        label="Up to", required=False, widget=forms.TextInput({"inputmode": "decimal"})
    )

    def clean(self) -> dict[str, Any]:
        """An emptied row removes its limit."""
        currency = self.cleaned_data.get("currency", "").upper()
        amount = self.cleaned_data.get("amount", "")
        if self.errors or not (currency or amount):
            return {}
        if currency not in money.currencies():
            raise ValidationError({"currency": "Give a code of three letters, such as USD."})
        try:
            return {"currency": currency, "amount": money.parse(amount, currency)}
        except ValueError:
            example = money.plain(250 * 10 ** money.digits(currency), currency)
            raise ValidationError({"amount": f"Give an amount such as {example}."}) from None


class BaseLimits(forms.BaseFormSet[LimitForm]):
    def clean(self) -> None:
        if not any(self.errors) and len(self.limits()) < len(self._filled_in()):
            raise ValidationError("Currency: give each one only once.")

    def limits(self) -> dict[str, int]:
        return {row["currency"]: row["amount"] for row in self._filled_in()}

    def _filled_in(self) -> list[dict[str, Any]]:
        return [form.cleaned_data for form in self.forms if form.cleaned_data]


def limits_form(data: Any, now: dict[str, str] | None = None) -> BaseLimits:
    formset: Any = forms.formset_factory(
        LimitForm, BaseLimits, extra=2, max_num=MAX_LIMITS, absolute_max=MAX_LIMITS
    )
    rows = [{"currency": currency, "amount": amount} for currency, amount in (now or {}).items()]
    # With `initial`, a bound formset would skip a new row that equals one saved meanwhile.
    made: BaseLimits = formset(data, initial=None if data else rows, prefix="limits")
    return made


class RuleForm(forms.Form):
    required = forms.BooleanField(required=False)


class TokenForm(forms.Form):
    owner = forms.ModelChoiceField(User.objects.none(), empty_label=None)
    role = forms.ChoiceField(choices=[(role, role.capitalize()) for role in ROLES])

    def __init__(self, *args: Any, owners: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field: Any = self.fields["owner"]
        field.queryset = owners


class ProgramForm(forms.ModelForm[User]):
    role = forms.ChoiceField(choices=[(role, role.capitalize()) for role in ROLES])

    class Meta:
        model = User
        fields = ["username"]
        labels = {"username": "Name"}
        help_texts = {"username": "Such as helpdesk. No spaces."}
