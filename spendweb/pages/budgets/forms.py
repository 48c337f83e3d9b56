"""Changes to budgets and their overrides."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils import timezone

from ingest.ledger.models import Project
from spendweb.accounts.models import Team, User
from spendweb.budgets import editing, overrides
from spendweb.budgets.coverage import people_covered
from spendweb.budgets.models import CHANNEL_SECRETS, Budget, Channel, Meter
from spendweb.pages.ui.changes import Change
from spendweb.reports.dimensions import public_filters
from spendweb.reports.figures import plain
from spendweb.visibility import Viewer

AMOUNT = re.compile(r"\$?\s*(\d{1,3}(?:[, ]\d{3})+|\d{1,20}|(?=\.\d))(\.\d{1,20})?\s*([kmb]?)", re.IGNORECASE)
EVERYONE = "everyone"
POWERS = {"": 0, "k": 3, "m": 6, "b": 9}


class AmountField(forms.Field):
    """A number as people type it: 1500, $1,500.00 or 1.5M."""

    def to_python(self, value: str | None) -> Decimal | None:
        if not (text := (value or "").strip()):
            return None
        if not (match := AMOUNT.fullmatch(text)):
            raise forms.ValidationError("Enter an amount above zero, such as 250, 1,500.50 or 20M.")
        whole, fraction, suffix = match.groups("")
        return Decimal(plain(Decimal(re.sub("[, ]", "", whole) + fraction).scaleb(POWERS[suffix.lower()])))

    def prepare_value(self, value: Any) -> Any:
        return f"{Decimal(plain(value)):,f}" if isinstance(value, Decimal) else value


class PercentagesField(forms.Field):
    def to_python(self, value: str | None) -> list[int]:
        words = re.findall(r"[^\s,;%]+", value or "")
        if not all(re.fullmatch(r"[0-9]{1,4}", word) for word in words):
            raise forms.ValidationError("Enter whole percentages, such as 50, 80, 100.")
        return sorted(set(map(int, words)))

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value


class FiltersField(forms.Field):
    """One filter a line, as in `tag:customer = north`. Lines with the same name are alternatives."""

    widget = forms.Textarea(attrs={"rows": 2, "placeholder": "tag:customer = north"})

    def to_python(self, value: str | None) -> dict[str, list[Any]]:
        given: dict[str, list[str]] = {}
        for line in filter(str.strip, (value or "").splitlines()):
            name, _, text = (part.strip() for part in line.partition("="))
            if not text:
                raise forms.ValidationError("Write each line as a name, = and a value, such as tag:customer = north.")
            given.setdefault(name.lower(), []).append(text)
        return editing.read_filters(given, Viewer.lead())

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return "\n".join(f"{name} = {text}" for name, texts in editing.write_filters(value).items() for text in texts)


class PersonChoice(forms.ModelChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(User.objects.filter(is_erased=False).order_by("email"), required=False, **options)

    def label_from_instance(self, obj: User) -> str:
        return f"{obj.email} (bot)" if obj.is_bot else obj.email


class SaveBudget(Change, forms.ModelForm):
    team = forms.ModelChoiceField(Team.objects.all(), required=False)
    project = forms.ModelChoiceField(Project.objects.filter(merged_into=None).order_by("name"), required=False)
    user = PersonChoice(label="Person or bot")
    filters = FiltersField(label="Count only usage with", required=False)
    limit = AmountField(help_text="Such as 500 or 20M.")
    thresholds = PercentagesField(
        label="Alert at", required=False, help_text="Percentages of the limit. Each alerts once in a period."
    )
    channels = forms.ModelMultipleChoiceField(
        Channel.objects.defer(*CHANNEL_SECRETS),
        label="Send its alerts only to",
        help_text="With none ticked, they go to every channel that takes budget alerts.",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    class Meta:
        model = Budget
        fields = (
            *("name", "scope", "team", "project", "user", "filters", "meter", "limit", "period", "measured_only"),
            *("without_cache_reads", "enforce", "thresholds", "forecast_alert", "channels"),
        )
        labels = {
            "scope": "Covers",
            "meter": "Counts",
            "measured_only": "Count measured dollars only",
            "without_cache_reads": "Leave out cache reads",
            "enforce": "Block agents when it is used up",
            "forecast_alert": "Alert when the forecast passes the limit",
        }
        help_texts = {
            "measured_only": "Otherwise estimated dollars count too. Usage on a subscription never does.",
            "without_cache_reads": "They are most of an agent's tokens, and the cheapest.",
            "enforce": "This works for agents that have blocking installed, and for jobs that run the budget check.",
        }

    def prepare(self) -> None:
        names = ", ".join(each.name for each in public_filters() if each.name not in editing.SCOPE_FIELDS)
        self.fields["filters"].help_text = f"Optional. One filter a line: tag:KEY, {names}."

    def clean(self) -> dict[str, Any]:
        """The page hides the fields that do not apply, so what they still hold means nothing."""
        data = self.cleaned_data
        data |= {name: None for name in editing.SCOPE_FIELDS if data.get("scope") != name}
        data["without_cache_reads" if data.get("meter") == Meter.USD else "measured_only"] = False
        if not self.errors:
            editing.validate(Budget(**{name: value for name, value in data.items() if name != "channels"}))
        return data

    def apply(self) -> HttpResponse:
        saved = editing.save_budget(self.instance, self.actor, self.cleaned_data["channels"])
        return self.done("The budget is saved.", saved)


class DeleteBudget(Change):
    def apply(self) -> HttpResponse:
        editing.delete_budget(self.subject, self.actor)
        return self.done("The budget is deleted.", "budgets")


class AddOverride(Change):
    button = "Add override"
    hours = forms.TypedChoiceField(
        label="For",
        coerce=int,
        choices=[(1, "1 hour"), (4, "4 hours"), (24, "24 hours"), (72, "3 days"), (168, "7 days"), (720, "30 days")],
    )
    user = forms.ChoiceField(label="Who")

    def prepare(self) -> None:
        """Nobody is chosen at first, so that everyone is never let through by accident."""
        budget = self.subject
        people = people_covered(budget, timezone.localdate()).order_by("email").values_list("pk", "email")
        others = [] if budget.user_id else [("", "Choose…"), (EVERYONE, "Everyone it covers")]
        self.fields["user"].choices = [*others, *people]  # type: ignore[attr-defined]

    def apply(self) -> str:
        now, who = timezone.now(), self.cleaned_data["user"]
        user = None if who == EVERYONE else User.objects.get(pk=who)
        overrides.add_override(self.subject, user, now + timedelta(hours=self.cleaned_data["hours"]), self.actor, now)
        return f"This budget no longer blocks {user or 'anyone'}, for now. Usage still counts, and alerts still go out."


class EndOverride(Change):
    def apply(self) -> str:
        overrides.end_overrides(self.subject.budget, [self.subject], self.actor)
        return "The override has ended."
