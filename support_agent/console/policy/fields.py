"""Form fields that start from a value in the policy's file, and clean to one.

A field that cleans to None takes its key out of the file.
"""

import re
from collections.abc import Mapping
from datetime import date
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from orders import money
from orders.policy.editing import Document, put, value_at
from orders.policy.shop import Shop, read_hours
from orders.policy.tables import MAX_DAYS, PolicyError, comparable


class DocumentForm(forms.Form):
    """Each field is named for its path in `document`. Only fields that were changed are written."""

    def __init__(self, data: Any, document: Document) -> None:
        super().__init__(data, label_suffix="")
        self.document = document

    def add(self, path: str, field: forms.Field) -> forms.BoundField:
        field.initial = value_at(self.document, path)
        self.fields[path] = field
        return self[path]

    def apply(self) -> None:
        for path in self.changed_data:
            put(self.document, path, self.cleaned_data[path])


class Line(forms.CharField):
    def __init__(self, label: str, example: str = "", **options: Any) -> None:
        super().__init__(label=label, **{"required": False, "empty_value": None, **options})
        self.widget.attrs["dir"] = "auto"
        if example:
            self.widget.attrs["placeholder"] = example

    def has_changed(self, initial: Any, data: Any) -> bool:
        # A browser takes the line breaks out of a one-line box.
        old, new = (re.sub("[\r\n]", "", text or "").strip() for text in (initial, data))
        return old != new


class Paragraph(Line):
    widget = forms.Textarea(attrs={"rows": 3})

    def to_python(self, value: Any) -> str | None:
        return super().to_python(re.sub("\r\n?", "\n", value or ""))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)


class Amount(Line):
    def __init__(self, label: str, currency: str, **options: Any) -> None:
        super().__init__(label, **options)
        self.currency = self.unit = currency
        self.widget.attrs["inputmode"] = "decimal"

    def clean(self, value: Any) -> str | None:
        if (text := super().clean(value)) is None:
            return None
        try:
            return money.plain(money.parse(text, self.currency), self.currency)
        except ValueError:
            example = money.plain(1500 * 10 ** money.digits(self.currency), self.currency)
            raise ValidationError(f"Write the amount like {example}.") from None


class Count(forms.IntegerField):
    # Not a number box: a browser sends that empty if it cannot read it, and empty means no limit.
    widget = forms.TextInput(attrs={"inputmode": "numeric"})

    def __init__(self, label: str, unit: str, *, least: int = 0, help_text: str = "") -> None:
        super().__init__(
            label=label, required=False, min_value=least, max_value=MAX_DAYS, help_text=help_text
        )
        self.unit = unit


class Percent(forms.DecimalField):
    unit = "%"
    widget = forms.TextInput(attrs={"inputmode": "decimal"})

    def __init__(self, label: str) -> None:
        super().__init__(label=label, required=False, min_value=0, max_value=100)


class OneOf(forms.ChoiceField):
    """The first option is what holds when the key is left out."""

    def __init__(self, label: str, options: Mapping[Any, str], help_text: str = "") -> None:
        choices = [(str(value), text[:1].upper() + text[1:]) for value, text in options.items()]
        super().__init__(label=label, required=False, choices=choices, help_text=help_text)
        self.values = {str(value): value for value in options}

    def prepare_value(self, value: Any) -> str:
        return text if (text := str(value).strip()) in self.values else next(iter(self.values))

    def clean(self, value: Any) -> Any:
        return self.values[self.prepare_value(super().clean(value))]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.prepare_value(initial) != self.prepare_value(data)


def listed(value: Any) -> list[str]:
    """A condition may be one word or a list of them."""
    return [value] if isinstance(value, str) else list(value or ())


class AnyOf(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def __init__(self, label: str, options: Mapping[str, str]) -> None:
        choices = [(value, text.capitalize()) for value, text in options.items()]
        super().__init__(label=label, required=False, choices=choices)

    def prepare_value(self, value: Any) -> list[str]:
        return [comparable(word) for word in listed(value)]

    def clean(self, value: Any) -> Any:
        return super().clean(value) or None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return set(self.prepare_value(initial)) != set(self.prepare_value(data))


class Colour(Line):
    widget = forms.TextInput(attrs={"type": "color"})

    def prepare_value(self, value: Any) -> str:
        return str(value or "").strip().lower() or Shop.colour

    def validate(self, value: Any) -> None:
        if value and not re.fullmatch("#[0-9a-fA-F]{6}", value):
            raise ValidationError(f"Write the colour like {Shop.colour}.")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.prepare_value(initial) != self.prepare_value(data)


class Hours(Line):
    def validate(self, value: Any) -> None:
        try:
            if value:
                read_hours(str(self.label).lower(), value)
        except PolicyError:
            raise ValidationError(
                "Write the hours like 09:00-17:00 or 09:00-12:00, 13:00-17:00, in order and "
                "ending by 24:00."
            ) from None


class Dates(Line):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[date] | None:
        days = set()
        for word in (super().clean(value) or "").replace(",", " ").split():
            try:
                days.add(date.fromisoformat(word))
            except ValueError:
                raise ValidationError(f"“{word[:40]}” is not a date like 2027-12-25.") from None
        return sorted(days) or None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)
