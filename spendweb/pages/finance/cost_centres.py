"""The rules that give usage and seat fees to cost centres."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from ingest.ledger.models import Project
from spendweb.accounts.models import Team, User
from spendweb.cost_centres import rules
from spendweb.cost_centres.models import CostCentre
from spendweb.finance import subjects
from spendweb.finance.statements import live, stored
from spendweb.finance.statements.content import Entry, Line, summed
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.finance.frame import chosen_month, month_context
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.forms import DayField
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.periods import EARLIEST_DAY, Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import NO_PREVIEW, Viewer

RULES_PER_PAGE = 100
KINDS = {"team": "Team", "user": "Person", "project": "Project"}


class _RuleChange(Change):
    preview_template = "finance/rule_preview.html"

    def change(self) -> None:
        raise NotImplementedError

    def preview(self) -> dict[str, Any]:
        viewer = viewer_of(self.request)
        today, is_shown = timezone.now().astimezone(viewer.zone).date(), viewer.sees_in_full({})
        before = _to_date(viewer, today) if is_shown else []
        self.change()
        moves: dict[str, dict[str, Decimal]] = defaultdict(dict)
        after = _to_date(viewer, today) if is_shown else []
        for line in summed([*after, *(Line(line.entry, -line.usd) for line in before)]):
            moves[line.entry.cost_centre][line.entry.kind] = line.usd
        return {
            "moves": list(moves.items()),
            "no_preview": "" if is_shown else NO_PREVIEW,
            "has_closed": stored.closed().exists(),
        }

    def apply(self) -> HttpResponse:
        self.change()
        return self.done("Saved.", "cost-centres")


class AddRule(_RuleChange):
    button = "Save rule"
    kind = forms.ChoiceField(label="For a", choices=KINDS.items())
    name = forms.CharField(
        label="Name or email address",
        max_length=500,
        widget=forms.TextInput({"list": "subjects", "autocomplete": "off"}),
    )
    cost_centre = forms.CharField(
        max_length=rules.MAX_NAME_LENGTH,
        widget=forms.TextInput({"list": "cost-centres", "autocomplete": "off"}),
        help_text="A new name creates it.",
    )
    first_day = DayField(label="From", required=False, help_text="Leave blank to cover all the past too.")

    def change(self) -> None:
        given = self.cleaned_data
        rules.allocate(
            subjects.find(given["kind"], given["name"]), given["cost_centre"], given["first_day"], actor=self.actor
        )


class EndRule(_RuleChange):
    button = "Set end date"
    last_day = DayField()

    def current(self) -> dict[str, Any]:
        return {"last_day": self.subject.last_day}

    def change(self) -> None:
        rules.end(self.subject, self.cleaned_data["last_day"], actor=self.actor)


class RemoveRule(_RuleChange):
    button = "Remove rule"
    style = "danger"

    def change(self) -> None:
        rules.remove(self.subject, actor=self.actor)


@admin_required
@saves_changes
def rules_page(request: HttpRequest) -> HttpResponse:
    context = {
        "page": Paginator(subjects.listed_rules(), RULES_PER_PAGE).get_page(request.GET.get("page")),
        "centres": CostCentre.objects.all(),
        "names": [
            *Team.objects.values_list("name", flat=True),
            *User.objects.filter(is_erased=False).order_by("email").values_list("email", flat=True),
            *Project.objects.filter(merged_into=None).order_by("name").values_list("name", flat=True),
        ],
    }
    return change_page(
        request, "finance/cost_centres.html", context | month_context(chosen_month(request)), add=AddRule
    )


@admin_required
@saves_changes
def rule_page(request: HttpRequest, pk: str) -> HttpResponse:
    rule = get_object_or_404(subjects.listed_rules(), pk=pk)
    return change_page(request, "finance/rule.html", {"rule": rule}, rule, end=EndRule, remove=RemoveRule)


def _to_date(viewer: Viewer, today: date) -> list[Line]:
    """All the money so far, by cost centre."""
    ever = Period(EARLIEST_DAY, today)
    usage = run_report(ReportQuery.over(ever, viewer.zone, "cost_centre"), viewer).rows
    seats = [line for _, line in live.seat_lines(ever, viewer, today)]
    lines = (*live.usage_lines(ever, usage), *seats)
    return [Line(Entry(ever.first, line.entry.cost_centre, line.entry.kind), line.usd) for line in lines]
