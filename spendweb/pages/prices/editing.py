"""The pages that add, edit, end, remove and restore a row of the price book."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from pricing.book import changes
from pricing.book.changes import Edit
from pricing.book.models import DatedRow
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.prices.forms import FORMS, instant_field, start_of_today
from spendweb.pages.prices.links import KINDS
from spendweb.pages.prices.previewed import PriceChange
from spendweb.pages.ui.changes import change_page, saves_changes

EDIT_LEDE = "Use this to correct a mistake. If the price changed on some date, add a new one from that date instead."


class End(PriceChange):
    title = "Set an end date for the {}"
    lede = "After this date the built-in one applies, if this one is custom. If there is none, usage is unpriced."

    valid_to = instant_field("Until", "The first moment at which it no longer applies.", required=True)

    def prepare(self) -> None:
        self.initial = {"valid_to": self.subject.valid_to or start_of_today()}

    def current(self) -> dict[str, Any]:
        return {"end": self.subject.valid_to}

    def write(self) -> list[Edit]:
        return changes.end(self.subject, self.cleaned_data["valid_to"], self.actor)


class UndoEnd(PriceChange):
    title = "Undo the end date of the {}"
    lede = "It applies again as it did before the end date was set."

    def write(self) -> list[Edit]:
        return changes.end(self.subject, None, self.actor)


class Remove(PriceChange):
    title, style = "Remove the {}", "danger"
    lede = "The previous one applies again, unless it has an end date. You can undo this."

    def write(self) -> list[Edit]:
        return changes.withdraw(self.subject, self.actor)


class Restore(PriceChange):
    title = "Restore the {}"
    lede = "It applies again, for its own dates."

    def write(self) -> list[Edit]:
        return changes.restore(self.subject, self.actor)


ACTIONS: dict[str, type[End | UndoEnd | Remove | Restore]] = {
    "end": End,
    "undo-end": UndoEnd,
    "remove": Remove,
    "restore": Restore,
}


@admin_required
@saves_changes
def add(request: HttpRequest, kind: str) -> HttpResponse:
    table = _table(kind)
    title = f"Add {'an' if kind == 'aliases' else 'a'} {table._meta.verbose_name}"
    context = {"title": "Change price" if "like" in request.GET else title, "lede": FORMS[table].lede}
    return change_page(request, "prices/change.html", context, save=FORMS[table])


@admin_required
@saves_changes
def change(request: HttpRequest, kind: str, pk: str, action: str) -> HttpResponse:
    row = get_object_or_404(_table(kind), pk=pk)
    name = f"{row._meta.verbose_name} for {row}"
    if action == "edit":
        context = {"title": f"Edit the {name}", "lede": EDIT_LEDE, "row": row}
        return change_page(request, "prices/change.html", context, row, save=FORMS[type(row)])
    form = ACTIONS[action]
    context = {"title": form.title.format(name), "lede": form.lede, "row": row}
    return change_page(request, "prices/change.html", context, row, save=form)


def _table(kind: str) -> type[DatedRow]:
    if kind not in KINDS:
        raise Http404
    return KINDS[kind]
