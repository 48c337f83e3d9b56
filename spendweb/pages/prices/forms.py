"""The forms that add or edit a row of the price book."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.forms import model_to_dict
from django.shortcuts import get_object_or_404
from django.utils import timezone

from pricing.book import changes, related
from pricing.book.changes import Edit
from pricing.book.load import current_book, plain
from pricing.book.models import Alias, Card, DatedRow, DefaultRegion, Discount, GeoMultiplier, TimeWindow
from pricing.book.revisions import revising
from pricing.book.validation import LOW_RATE, question_low_rates
from pricing.engine.rows import ALWAYS, METERS, TOKEN_METERS
from pricing.engine.spellings import REGIONAL_CLOUDS
from spendweb.pages.prices.previewed import PriceChange
from spendweb.pages.ui.forms import DayField

DATES_AND_SOURCE = ("valid_from", "valid_to", "source", "checked_on")


def instant_field(label: str, help_text: str, *, required: bool = False) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M:%S")
    return forms.DateTimeField(label=label, help_text=help_text, required=required, widget=widget)


def start_of_today() -> datetime:
    return timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)


class RowForm(PriceChange, forms.ModelForm):
    """Edits its subject, or adds a row if there is none."""

    lede = ""  # For a new row.

    valid_from = instant_field("From", "Leave blank to cover all the past.")
    valid_to = instant_field("Until", "Leave blank for no end date.")
    checked_on = DayField(required=False)

    def prepare(self) -> None:
        table, row = type(self.instance), self.subject
        self.initial["checked_on"] = timezone.localdate()
        if row is None:
            self.initial["valid_from"] = start_of_today()
            if (like := self.request.GET.get("like", "")).isdecimal():
                self.initial.update(model_to_dict(get_object_or_404(table, pk=like[:30]), [*table.KEY, *table.TERMS]))
            self.initial.update((name, value) for name, value in self.request.GET.items() if name in self.fields)
        elif row.shipped:
            self.initial.update(source="", valid_to=row.valid_to or row.next_start())
            for name in row.KEY:
                self.fields[name].disabled = True
        for name, value in self.initial.items():
            if isinstance(value, Decimal):
                self.initial[name] = f"{plain(value):f}"
            elif value == ALWAYS:
                self.initial[name] = None
        for name in self.suggestions():
            self.fields[name].widget.attrs |= {"list": f"known-{name}", "autocomplete": "off"}

    def current(self) -> dict[str, Any]:
        return {name: value for name, value in super().current().items() if name != "checked_on"}

    def clean_valid_from(self) -> datetime:
        start: datetime = self.cleaned_data["valid_from"] or ALWAYS
        return start

    def write(self) -> list[Edit]:
        with revising():
            return changes.commit(changes.write(self.instance, self.actor))

    def suggestions(self) -> dict[str, list[str]]:
        """Names for the browser to complete, by field."""
        known, provider = current_book().models(), self.data.get("provider") or self.initial.get("provider")
        providers = sorted({name for name, _ in known})
        models = sorted({model for name, model in known if name == provider or provider not in providers})
        lists = {"provider": providers, "priced_as": providers, "model": models}
        return {name: options for name, options in lists.items() if name in self.fields}

    def subject_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self._meta.fields or () if name not in (*METERS, *DATES_AND_SOURCE)]


class CardForm(RowForm):
    lede = "The new price applies from its start, also to past usage. Earlier days keep the earlier price."

    with_related = forms.BooleanField(
        label="Change this model’s long-prompt, batch and fast prices in the same proportion",
        initial=True,
        required=False,
    )
    low_rates_meant = forms.BooleanField(label="These rates really are per million tokens", required=False)

    class Meta:
        model = Card
        fields = (*Card.KEY, *Card.TERMS, *DATES_AND_SOURCE)

    def clean(self) -> dict[str, Any]:
        if not self.cleaned_data["low_rates_meant"]:
            question_low_rates(Card(**{meter: self.cleaned_data.get(meter) for meter in TOKEN_METERS}))
        return self.cleaned_data

    def write(self) -> list[Edit]:
        if self.cleaned_data["with_related"]:
            return related.save_with_related(self.instance, self.actor)
        return super().write()

    def describe(self, edits: list[Edit]) -> dict[str, Any]:
        provider = edits[0].after.provider
        is_new = not Card.objects.filter(provider=provider).exclude(pk=edits[0].after.pk).exists() and not self.subject
        return {"side_effects": related.side_effects(edits), "new_providers": [provider] if is_new else []}

    def rate_fields(self) -> list[forms.BoundField]:
        return [self[meter] for meter in METERS]

    def is_standard(self) -> bool:
        return not (self["tier"].value() or self["speed"].value()) and self["above_tokens"].value() in (0, "0")

    def has_low_rates(self) -> bool:
        return bool(self.data.get("low_rates_meant")) or any(self.has_error(m, LOW_RATE) for m in TOKEN_METERS)


class AliasForm(RowForm):
    lede = "Requests that report this name are priced and shown as the model that you choose, also in the past."

    class Meta:
        model = Alias
        fields = (*Alias.KEY, *Alias.TERMS, *DATES_AND_SOURCE)


class GeoMultiplierForm(RowForm):
    lede = "It multiplies the token rates of requests that were served in the region."

    class Meta:
        model = GeoMultiplier
        fields = (*GeoMultiplier.KEY, *GeoMultiplier.TERMS, *DATES_AND_SOURCE)


class TimeWindowForm(RowForm):
    lede = "It multiplies the model’s token rates in these hours."

    class Meta:
        model = TimeWindow
        fields = (*TimeWindow.KEY, *TimeWindow.TERMS, *DATES_AND_SOURCE)


class DiscountForm(RowForm):
    lede = "It applies to costs that Spendweb calculates, not to amounts that the provider reported."

    class Meta:
        model = Discount
        fields = (*Discount.KEY, *Discount.TERMS, *DATES_AND_SOURCE)


class DefaultRegionForm(RowForm):
    lede = "Requests to this cloud that do not name a region are priced as if they were served in this one."

    provider = forms.ChoiceField(choices=[(name, name) for name in REGIONAL_CLOUDS])

    class Meta:
        model = DefaultRegion
        fields = (*DefaultRegion.KEY, *DefaultRegion.TERMS, *DATES_AND_SOURCE)


FORMS: dict[type[DatedRow], type[RowForm]] = {
    form.Meta.model: form
    for form in (CardForm, AliasForm, GeoMultiplierForm, TimeWindowForm, DiscountForm, DefaultRegionForm)
}
