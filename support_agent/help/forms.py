"""What an article must be, whether it is typed or imported."""

from django import forms
from django.core.validators import URLValidator

from orders.errors import InvalidRequest
from support_agent.help import markup
from support_agent.help.models import MAX_BODY, MAX_TITLE, MAX_URL, Article

NOT_A_URL = "Enter a whole address that starts with https:// or http://."


class Markdown(forms.CharField):
    def to_python(self, value: object) -> str:
        """Browsers send each line break as two characters."""
        return (super().to_python(value) or "").replace("\r\n", "\n")


class ArticleForm(forms.ModelForm):  # type: ignore[type-arg]
    title = forms.CharField(max_length=MAX_TITLE)
    body = Markdown(label="Text", max_length=MAX_BODY)
    url = forms.CharField(
        label="Public address",
        required=False,
        max_length=MAX_URL,
        validators=[URLValidator(["http", "https"], message=NOT_A_URL)],
    )
    version = forms.IntegerField(min_value=0, max_value=2**31 - 2)

    class Meta:
        model = Article
        fields = ["title", "body", "url", "published", "version"]

    def clean_title(self) -> str:
        if not (title := markup.one_line(self.cleaned_data["title"])):
            raise forms.ValidationError("This field is required.")
        return title

    def clean_body(self) -> str:
        body: str = self.cleaned_data["body"]
        try:
            blocks = markup.read_markdown(body)
        except InvalidRequest as error:
            raise forms.ValidationError(str(error)) from None
        if all(block.level for block in blocks):
            raise forms.ValidationError("Write at least one paragraph that is not a heading.")
        return body

    def problems(self) -> list[str]:
        return [f"{field.label}: {error}" for field in self for error in field.errors]
