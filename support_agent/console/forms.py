"""The console's forms. They only validate: the templates draw the fields themselves.

Rules that the API shares, such as a message's length, are checked by the service that is called.
"""

from typing import Any
from uuid import UUID, uuid5

from django import forms
from django.core.exceptions import BadRequest

from orders.errors import InvalidRequest
from orders.importing.options import Options
from support_agent.access.roles import Ability, people_who_can
from support_agent.console.models import Upload

MAX_COMMENT = 2000


class Text(forms.CharField):
    """An optional text field that keeps its spaces, unless `strip=True` is given."""

    def __init__(self, *, strip: bool = False, **options: Any) -> None:
        super().__init__(required=False, strip=strip, **options)


class EntryNumber(forms.IntegerField):
    """A hidden field that may name an entry of a conversation's log, or a policy version."""

    def __init__(self) -> None:
        super().__init__(required=False, min_value=0, widget=forms.HiddenInput)


def choice(values: list[str], message: str) -> forms.ChoiceField:
    errors = dict.fromkeys(["required", "invalid_choice"], message)
    return forms.ChoiceField(choices={value: value for value in values}, error_messages=errors)


class PostForm(forms.Form):
    def cleaned(self) -> dict[str, Any]:
        """The cleaned data, or else the first error.

        Raises InvalidRequest for what the person can correct, and BadRequest for what our pages
        never send: a NUL character, or a bad value in a hidden field.
        """
        for name, errors in self.errors.items():
            if self.has_error(name, "null_characters_not_allowed"):
                raise BadRequest("The text holds a NUL character.")
            raise (BadRequest if self[name].is_hidden else InvalidRequest)(errors[0])
        return self.cleaned_data


class NonceForm(PostForm):
    """A form that must take effect only once, however often it is submitted."""

    nonce = forms.UUIDField(
        widget=forms.HiddenInput,
        error_messages=dict.fromkeys(["required", "invalid"], "The form has no nonce."),
    )

    def submission_id(self, content: str) -> UUID:
        """The same for a repeat of this submission, and different if the content was edited."""
        return uuid5(self.cleaned()["nonce"], content)


class NewConversationForm(NonceForm):
    text = Text()
    customer = Text(strip=True)
    picked = Text()


class MessageForm(NonceForm):
    text = Text()
    mode = Text()
    seen = EntryNumber()
    # The agent's draft that the text began as.
    draft = EntryNumber()
    queue = Text()


class DraftForm(PostForm):
    act = choice(["send", "discard"], "Choose Send or Discard.")
    seen = EntryNumber()
    queue = Text()


class DraftRequestForm(NonceForm):
    seen = EntryNumber()


class TypingForm(PostForm):
    typing = forms.BooleanField(required=False)


class AssignForm(PostForm):
    to = forms.ModelChoiceField(
        people_who_can(Ability.CHAT),
        to_field_name="username",
        required=False,
        error_messages={"invalid_choice": "That person cannot take conversations."},
    )


class QuoteAnswerForm(PostForm):
    answer = Text()


class CommentForm(PostForm):
    comment = Text(
        max_length=MAX_COMMENT,
        error_messages={"max_length": f"A comment may have at most {MAX_COMMENT:,} characters."},
    )


class VerdictForm(CommentForm):
    verdict = choice(["approve", "reject"], "Choose Approve or Reject.")


class PayoutForm(CommentForm):
    act = Text()
    reference = Text()


class PolicyText(Text):
    def to_python(self, value: Any) -> str:
        """Browsers submit every line break as CRLF."""
        return str(super().to_python(value)).replace("\r\n", "\n")


class PolicyForm(PostForm):
    act = Text()
    source = PolicyText()
    # The text whose backtest was on the screen.
    checked = PolicyText()
    # The version that was active when the edit began, and the one that was when it was checked.
    base = EntryNumber()
    replaces = EntryNumber()


class PauseForm(PostForm):
    paused = Text()


class ImportOptionsForm(PostForm):
    decimal = Text(strip=True)
    dates = Text(strip=True)
    currency = Text(strip=True)
    encoding = Text(strip=True)
    stripe = forms.BooleanField(required=False)

    def options(self) -> Options:
        data = self.cleaned()
        return Options(**{name: data[name] for name in ImportOptionsForm.base_fields})


class UploadForm(ImportOptionsForm):
    kind = forms.ChoiceField(choices=Upload.Kind.choices, required=False, widget=forms.HiddenInput)
    file = forms.FileField(
        allow_empty_file=True, error_messages={"required": "Choose a file to import."}
    )


class UploadActionForm(ImportOptionsForm):
    act = choice(["import", "check", "discard"], "act must be import, check or discard.")
    previewed = Text()
