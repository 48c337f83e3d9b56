"""The review's tables: sortable, paged, and each with a total that all its rows add up to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator
from django.urls import reverse

from spendweb.accounts.models import User
from spendweb.pages.review.filters import page_url
from spendweb.pages.review.scope import Scope
from spendweb.reports.columns import COLUMNS, Column
from spendweb.reports.dimensions import dimension
from spendweb.reports.figures import Figures, total
from spendweb.reports.filters import NOT_GIVEN, spell
from spendweb.reports.query import run_report
from spendweb.reports.spec import Report, ReportQuery, Row

ROWS_A_PAGE = 10


@dataclass(frozen=True)
class Kind:
    key: str  # Prefixes the table's parameters, and names its CSV.
    title: str
    dimension: str
    bots: bool | None = None

    @property
    def heading(self) -> str:
        return "Bot" if self.bots else dimension(self.dimension).label


KINDS = {
    kind.key: kind
    for kind in (
        Kind("reasons", "Why it is not measured", "reason"),
        Kind("projects", "Projects", "project"),
        Kind("people", "People", "user", bots=False),
        Kind("models", "Models", "model"),
        Kind("teams", "Teams", "team"),
        Kind("agents", "Agents", "agent"),
        Kind("bots", "Bots", "user", bots=True),
    )
}


@dataclass(frozen=True)
class Line:
    label: str
    full_name: str
    figures: Figures
    share_percent: int  # Of the largest row, in the column that is shown.
    filter_url: str = ""
    page_url: str = ""
    evidence_url: str = ""


@dataclass(frozen=True)
class Table:
    kind: Kind
    heads: list[dict[str, str]]
    page: "Page[Row]"
    lines: list[Line]
    totals: Figures
    csv_url: str
    leaves_out_bots: bool
    has_pooled_row: bool


def dimensions_of(scope: Scope) -> list[str]:
    """Those that still have something to tell apart, and that the viewer may group by."""
    hidden = set(scope.filters)
    if "user" in scope.filters or not scope.viewer.reads_everything:
        hidden |= {"user", "team"}
    if not scope.sees_each_request:
        hidden.add("user")
    return [name for name in ("project", "team", "user", "model", "agent") if name not in hidden]


def kind_of(key: str) -> Kind:
    """One of the usual tables, or that of any other dimension."""
    return KINDS.get(key) or Kind(key, dimension(key).label, key)


def query_of(kind: Kind, scope: Scope) -> ReportQuery:
    filters = scope.filters if kind.bots is None else {**scope.filters, "bot": [kind.bots]}
    return ReportQuery.over(scope.period, scope.viewer.zone, kind.dimension, **filters)


def name_people(*reports: Report) -> set[int]:
    """Label users by name in place of their address, and return which of them are bots."""
    rows = [row for report in reports for row in report.rows if "user" in row.group]
    people = User.objects.filter(pk__in={row.group["user"] for row in rows}).values_list("pk", "name", "is_bot")
    names = {pk: name for pk, name, _ in people}
    for row in rows:
        row.labels["user"] = names[row.group["user"]] or row.labels["user"]
    return {pk for pk, _, is_bot in people if is_bot}


def tables(scope: Scope, reports: dict[str, Report], bots: set[int], shown: Column) -> list[Table]:
    """`reports` are by dimension."""
    usual = {kind.dimension for kind in KINDS.values()}
    rows_by_kind = {
        kind: [row for row in report.rows if kind.bots is None or kind.bots == (row.group["user"] in bots)]
        for kind in (*(kind_of(name) for name in reports if name not in usual), *KINDS.values())
        if (report := reports.get(kind.dimension))
    }
    if not scope.sees_each_request and "bot" not in scope.filters:  # People are hidden, and bots are not.
        report = run_report(query_of(KINDS["bots"], scope), scope.viewer)
        name_people(report)
        rows_by_kind[KINDS["bots"]] = report.rows
    return [
        _table(kind, rows, scope, shown, leaves_out_bots=kind.bots is False and bool(rows_by_kind[KINDS["bots"]]))
        for kind, rows in rows_by_kind.items()
        if not all(kind.dimension == "team" and row.group["team"] is None for row in rows)
    ]


def _table(kind: Kind, rows: list[Row], scope: Scope, shown: Column, *, leaves_out_bots: bool) -> Table:
    keys: dict[str, Callable[[Row], Any]] = {"name": lambda row: row.labels[kind.dimension].casefold()}
    keys |= {column.key: _amount_in(column) for column in COLUMNS.values()}
    parameter = f"{kind.key}_sort"
    sort = scope.option(parameter, [sign + key for key in keys for sign in ("", "-")], f"-{shown.key}")
    rows = sorted(rows, key=keys[sort.lstrip("-")], reverse=sort.startswith("-"))

    def head(key: str, label: str) -> dict[str, str]:
        first, second = (key, f"-{key}") if key == "name" else (f"-{key}", key)
        order = {key: "ascending", f"-{key}": "descending"}.get(sort, "")
        return {"label": label, "order": order, "url": scope.url(**{parameter: second if sort == first else first})}

    page = Paginator(rows, ROWS_A_PAGE, orphans=2).get_page(scope.request.GET.get(f"{kind.key}_page"))
    largest = max(shown.amount(row.figures) for row in rows) or 1
    return Table(
        kind,
        [head("name", kind.heading), *(head(column.key, column.label) for column in COLUMNS.values())],
        page,
        [_line(kind, row, scope, round(100 * float(shown.amount(row.figures)) / float(largest))) for row in page],
        total(row.figures for row in rows),
        scope.url_at(reverse("review-csv"), table=kind.key),
        leaves_out_bots,
        any(row.is_pooled for row in rows),
    )


def _amount_in(column: Column) -> Callable[[Row], Any]:
    return lambda row: column.amount(row.figures)


def _line(kind: Kind, row: Row, scope: Scope, share_percent: int) -> Line:
    value, label = row.group[kind.dimension], row.labels[kind.dimension]
    label = dimension(kind.dimension).choices.get(value) or label or NOT_GIVEN
    if row.is_pooled:
        return Line(label, label, row.figures, share_percent)
    narrowed = {kind.dimension: spell(value)}
    path = page_url(kind.dimension, value)
    return Line(
        label,
        row.labels.get("full project", label),
        row.figures,
        share_percent,
        filter_url=scope.url(**narrowed),
        page_url=path and scope.url_at(path),
        evidence_url=scope.url_at(reverse("sessions"), **narrowed) if scope.sees_each_request or kind.bots else "",
    )
