"""One layout serves the review and the pages of a team, a project, a person and a model."""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from ingest.drift.log import current_drift
from ingest.uploads.pending import pending_jobs
from pricing.book.editions import current_edition
from spendweb.pages.review import movement, tables
from spendweb.pages.review.filters import tags_in_use
from spendweb.pages.review.scope import Scope
from spendweb.pages.review.tiles import tiles
from spendweb.pages.review.timeline import step_of, timeline
from spendweb.reports import wording
from spendweb.reports.columns import COLUMNS, first_used
from spendweb.reports.comparison import compare
from spendweb.reports.coverage import Coverage, coverage, held_count
from spendweb.reports.dimensions import Privacy, dimension, public_filters
from spendweb.reports.periods import BadQuery
from spendweb.reports.query import run_report
from spendweb.visibility import TooFewPeople


def dashboard(scope: Scope, template: str, **context: Any) -> HttpResponse:
    context |= {"scope": scope, "pending_jobs": pending_jobs(), "held": held_count(scope.query(), scope.viewer)}
    refusal = scope.refusal
    if not (scope.never_used or refusal):
        try:
            context |= _figures(scope)
        except TooFewPeople as too_few:
            refusal = too_few
    # A small organisation's home page is no error: nobody asked for anything.
    status = 403 if refusal and scope.filters else 200
    return render(scope.request, template, context | {"refusal": refusal}, status=status)


def stack_of(scope: Scope) -> str:
    """The dimension that the chart is split by."""
    usual = tables.dimensions_of(scope) or ["model"]
    # Most projects belong to one team, which would make a chart of one colour.
    default = "model" if "project" not in usual and "model" in usual else usual[0]
    asked = dimension(scope.request.GET.get("stack") or default)
    if asked.is_time or not asked.is_public:
        raise BadQuery(f"The chart cannot be split by {asked.name}. Choose another dimension.")
    # A click may have filtered by the very dimension that the chart was split by.
    is_refused = asked.privacy is Privacy.PERSONAL and not scope.sees_each_request
    return default if asked.name in scope.filters or is_refused else asked.name


def _figures(scope: Scope) -> dict[str, Any]:
    usual, stack, step = tables.dimensions_of(scope), stack_of(scope), step_of(scope.period)
    dimensions = list(dict.fromkeys([*usual, stack]))
    if {scope.request.GET.get("show"), scope.request.GET.get("column")} & {"estimated", "unpriced"}:
        dimensions.append("reason")
    comparison = compare(scope.period, scope.filters, scope.viewer, scope.today, stack, [(n,) for n in dimensions])
    bots = tables.name_people(*comparison.reports.values(), *comparison.earlier_reports.values())

    report, totals, earlier = comparison.report, comparison.totals, comparison.earlier_period
    shown = COLUMNS[scope.option("show", COLUMNS, first_used(totals).key)]
    # Rows by day are many, so only the cost type in the chart is summed.
    summed = tuple(dict.fromkeys((f"{shown.key}_{shown.unit}", f"{shown.key}_tokens")))
    over_time = run_report(replace(scope.query(step, stack), only=summed), scope.viewer, labels=False)
    names = {row.group[stack]: row.labels[stack] for row in comparison.reports[stack,].rows}
    return {
        "comparison": comparison,
        "report": report,
        "totals": totals,
        "without_price_tokens": totals.unpriced_tokens - totals.unknown_billing_tokens,
        "shown": shown,
        "tiles": tiles(report, comparison, scope, shown),
        "earlier_dates": earlier and comparison.had_usage and wording.days(earlier.first, earlier.last),
        "edition": current_edition(),
        "step": step,
        "chart": timeline(over_time, names, scope, stack, shown),
        "stack": dimension(stack).label,
        "stacks": _tabs(scope, [name for name in dimensions if name != "reason"], stack),
        "other_stacks": _tabs(scope, _other_dimensions(scope, dimensions), stack),
        "causes": movement.cause_lines(comparison),
        "movers": movement.mover_lines(comparison, scope, shown),
        "coverage": _coverage(scope),
        "format_changes": current_drift(timezone.now()).count() if scope.viewer.reads_everything else 0,
        "tables": tables.tables(scope, {name: comparison.reports[name,] for name in dimensions}, bots, shown),
        "links": _links(scope, stack),
    }


def _other_dimensions(scope: Scope, shown: list[str]) -> list[str]:
    return [
        each.name
        for each in (*public_filters(), *tags_in_use(scope.viewer))
        if each.name not in (*shown, *scope.filters, "user", "team")
        and (each.privacy is Privacy.SHARED or scope.sees_each_request)
    ]


def _tabs(scope: Scope, names: list[str], stack: str) -> list[tuple[str, str, bool]]:
    return [(dimension(name).label, scope.url(stack=name), name == stack) for name in names]


def _coverage(scope: Scope) -> Coverage | None:
    """Only the organisation and a team have a known set of people."""
    (team,) = scope.filters.get("team", [None])
    if set(scope.filters) - ({"team"} if team else set()):
        return None
    return coverage(scope.period, scope.viewer, timezone.now(), team)


def _links(scope: Scope, stack: str) -> dict[str, str]:
    return {
        "sessions": scope.url_at(reverse("sessions")),
        "coverage": scope.url_at(reverse("coverage")),
        "csv": scope.url_at(reverse("review-csv"), stack=stack),
        **{kind: scope.url(priced_by=kind, show=None) for kind in ("exact", "listed")},
        "unpriced": scope.url(column="unpriced", show=None),
        "uncounted": scope.url_at(reverse("requests"), reason="missing"),
    }
