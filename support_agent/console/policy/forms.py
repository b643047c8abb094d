"""The policy's forms: the shop, the general terms, and one rule."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django import forms

from orders.policy import wording
from orders.policy.editing import Document, value_at
from orders.policy.format import MAX_INSTRUCTIONS, Approvals
from orders.policy.shop import DAYS, MAX_NAME
from orders.policy.wording import LABELS
from orders.shop_words import ShopWords
from support_agent.console.policy import fields, pickers

LIMIT_HELP = {
    "automatic": "All of the order’s refunds, added up. With 0, every refund waits.",
    "goodwill": "Money that is not for any item.",
    "waived": "Such as “faulty”, where that lifts a fee or a time limit.",
}
RULE_AMOUNTS = {"when.amount_over": "The order’s refunds come to more than", "fee": "Fixed fee"}
SWITCH_LABELS = {
    "deny": "Refusing",
    "hold": "Approval",
    "return_first": "Sending goods back",
    "include_shipping": "Shipping",
    "photo": "Picture",
}
# Offered as a start for a new rule. None is in a policy until someone saves it.
COMMON_RULES: dict[str, Document] = {
    "Faulty goods": {
        "says": "We refund a faulty, damaged or wrong item together with its shipping.",
        "when": {"reason": ["defective", "damaged", "wrong_item"]},
        "deny": False,
        "include_shipping": True,
    },
    "Final sale": {
        "says": "Final sale items cannot be returned.",
        "when": {"final_sale": True},
        "deny": True,
    },
    "Lost parcel": {
        "says": "The carrier shows this parcel as delivered, so we check with them first.",
        "when": {"reason": ["not_received"], "status": ["delivered"]},
        "hold": True,
    },
}


@dataclass(frozen=True)
class Section:
    heading: str
    fields: list[forms.BoundField]
    note: str = ""

    @property
    def is_used(self) -> bool:
        return any(field.value() or field.errors for field in self.fields)


class ShopForm(fields.DocumentForm):
    def __init__(self, data: Any, document: Document) -> None:
        super().__init__(data, document)
        promise = "Customers are told this when a person takes over. Empty promises nothing."
        about = [
            self.setting("shop.name", fields.Line, max_length=MAX_NAME),
            self.setting("shop.colour", fields.Colour),
            self.setting(
                "shop.answer_hours", fields.Count, "opening hours", least=1, help_text=promise
            ),
        ]
        hours = [self.add(f"shop.hours.{day}", fields.Hours(day.capitalize())) for day in DAYS]
        hours += [
            self.setting("shop.closed", fields.Dates, help_text="Like 2027-12-25, 2028-01-01")
        ]
        note = (
            "When your staff answer, like 09:00-17:00 or 09:00-12:00, 13:00-17:00. An empty day is "
            "closed, unless all are empty. The agent answers at any hour."
        )
        self.shop = [Section("The shop", about), Section("Opening hours", hours, note)]

    def setting(self, path: str, kind: Any, *args: Any, **options: Any) -> forms.BoundField:
        return self.add(path, kind(LABELS[path], *args, **options))


class TermsForm(ShopForm):
    """Everything but the rules."""

    def __init__(self, data: Any, document: Document, currencies: Iterable[str]) -> None:
        super().__init__(data, document)
        self.currencies = list(dict.fromkeys([*document.get("limits", {}), *currencies]))
        self.returns = Section("Returns", self._returns())
        self.limits = [Section(code, list(self._limits(code))) for code in self.currencies]
        actions = [
            self.add(f"actions.{kind}.automatic", fields.OneOf(label, wording.AUTOMATIC_OR_NOT))
            for kind, label in wording.ACTIONS.items()
        ]
        self.others = [
            Section("Approvals", self._approvals()),
            Section("Changes to orders", actions, "Any money that goes back obeys the limits."),
            Section("Replies", [self.setting("replies.email", fields.OneOf, wording.EMAILS)]),
            *self.shop,
        ]

    def _returns(self) -> list[forms.BoundField]:
        window = "Counted from delivery. Leave it empty for no time limit."
        delivery = "Counted from shipping. Leave it empty to have a person check."
        told = "The customer is told this when goods have to come back."
        return [
            self.setting("window_days", fields.Count, "days", help_text=window),
            self.setting("delivery_days", fields.Count, "days", help_text=delivery),
            self.setting(
                "returns.instructions",
                fields.Paragraph,
                max_length=MAX_INSTRUCTIONS,
                help_text=told,
            ),
        ]

    def _approvals(self) -> list[forms.BoundField]:
        found = [self.setting("approvals.allow_self", fields.OneOf, {False: "No", True: "Yes"})]
        for key, unit, least in (
            ("expire_days", "days", 1),
            ("return_days", "days", 1),
            ("duplicate_hours", "hours", 0),
        ):
            usual = f"Empty means {getattr(Approvals, key)}."
            found += [
                self.setting(f"approvals.{key}", fields.Count, unit, least=least, help_text=usual)
            ]
        return found

    def _limits(self, currency: str) -> Iterator[forms.BoundField]:
        for key, (label, _) in wording.LIMITS.items():
            field = fields.Amount(label, currency, help_text=LIMIT_HELP.get(key, ""))
            yield self.add(f"limits.{currency}.{key}", field)
        for path, label in self._missing_amounts(currency).items():
            yield self.add(path, fields.Amount(label, currency))

    def _missing_amounts(self, currency: str) -> dict[str, str]:
        """A currency can have limits only if the rules that name amounts have one in it."""
        return {
            f"rules.{place}.{path}.{currency}": f"Rule “{rule['name']}”: {label.lower()}"
            for place, rule in enumerate(self.document.get("rules", []))
            for path, label in RULE_AMOUNTS.items()
            if (amounts := value_at(rule, path)) is not None and currency not in amounts
        }

    def clean(self) -> None:
        for currency in self.currencies:
            if any(self.cleaned_data.get(f"limits.{currency}.{key}") for key in wording.LIMITS):
                needed = [f"limits.{currency}.automatic", *self._missing_amounts(currency)]
                _require(self, needed, f"Fill this in too, or empty all the limits in {currency}.")


class RuleForm(fields.DocumentForm):
    def __init__(
        self,
        data: Any,
        rule: Document,
        *,
        other_names: Collection[str],
        limited: Collection[str],
        currencies: Iterable[str],
    ) -> None:
        """`limited` are the currencies that have limits, and `currencies` any others to offer."""
        super().__init__(data, rule)
        self.other_names, self.limited = other_names, limited
        own = [code for path in RULE_AMOUNTS for code in value_at(rule, path) or ()]
        self.currencies = list(dict.fromkeys([*limited, *own, *currencies]))
        self.about = [
            self.add("name", fields.Line("Name of the rule", required=True)),
            self.add("says", fields.Paragraph("What the customer is told")),
        ]
        self.picked = {kind: pickers.Picker(kind) for kind in pickers.KINDS}
        for kind, picker in self.picked.items():
            self.add(f"when.{kind}", picker)
        self.lists = [
            self.add(f"when.{kind}", fields.AnyOf(f"{wording.SUBJECTS[kind]} is".capitalize(), v))
            for kind, v in wording.VALUES.items()
        ]
        either = {None: "Either"} | wording.FINAL_SALE
        self.conditions = [
            self.add("when.final_sale", fields.OneOf("Final sale", either)),
            *self._amounts("when.amount_over"),
        ]
        self.effects = self._effects()

    def _effects(self) -> list[forms.BoundField]:
        switches = [
            self.add(key, fields.OneOf(label, {None: "Leave as it is", **wording.SWITCHES[key]}))
            for key, label in SWITCH_LABELS.items()
        ]
        return [
            *switches,
            self.add("window_days", fields.Count(LABELS["window_days"], "days")),
            self.add("fee_percent", fields.Percent("Fee, as a share of each item")),
            *self._amounts("fee"),
        ]

    def _amounts(self, path: str) -> list[forms.BoundField]:
        return [
            self.add(f"{path}.{currency}", fields.Amount(RULE_AMOUNTS[path], currency))
            for currency in self.currencies
        ]

    def picker_options(self) -> Iterator[tuple[pickers.Picker, pickers.Options]]:
        words = ShopWords()
        for kind, picker in self.picked.items():
            yield picker, pickers.options(kind, self[f"when.{kind}"].value(), "", words)

    def clean(self) -> None:
        data = self.cleaned_data
        if data.get("name") in self.other_names:
            self.add_error("name", "Another rule has this name.")
        for path in RULE_AMOUNTS:
            if any(data.get(f"{path}.{currency}") for currency in self.currencies):
                needed = [f"{path}.{currency}" for currency in self.limited]
                _require(self, needed, "Give an amount in each currency that has limits.")
        does_nothing = all(data.get(field.name, "") is None for field in self.effects)
        if does_nothing and self.document.get("fee") != {}:
            self.add_error(None, "The rule does nothing. Choose something under “Then”.")


def _require(form: forms.Form, names: Iterable[str], message: str) -> None:
    for name in names:
        if name not in form.errors and not form.cleaned_data[name]:
            form.add_error(name, message)
