"""Reports while people are hidden: sums of the cells of `cells.py`, and of bots' usage as it is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.core.exceptions import PermissionDenied

from spendweb.reports.cells import divide
from spendweb.reports.dimensions import DIMENSIONS, Privacy
from spendweb.reports.fetch import fetch
from spendweb.reports.figures import Figures, total
from spendweb.reports.periods import Period
from spendweb.reports.spec import POOLED, Grouping, Report, ReportQuery, Row
from spendweb.visibility import TooFewPeople, Viewer

SHARED = tuple(name for name, each in DIMENSIONS.items() if each.privacy is Privacy.SHARED)
NEVER_POOLED = ("month", "column", "bot")


def hidden_reports(query: ReportQuery, viewer: Viewer, groupings: Sequence[Grouping]) -> list[Report]:
    """Their rows are in no order."""
    used = replace(query, group_by=tuple(name for grouping in groupings for name in grouping)).dimensions
    if any(each.privacy is Privacy.PERSONAL for each in used):
        raise viewer.refusal()
    if not query.covers_whole_days(viewer.zone):
        raise PermissionDenied(f"People are hidden here, so a report covers whole days in {viewer.zone.key}.")

    period, (cells, thin) = query.period, _cells(query, viewer)
    in_range = [cell for cell in cells if period.first <= cell.group["day"] <= period.last]
    matching = [cell for cell in in_range if _matches(cell.group, query)]
    withheld = frozenset(group["column"] for group in thin if _matches(group, query, missing=POOLED, pooled=True))
    is_partial = sum(_matches(cell.group, query, pooled=True) for cell in in_range) > len(matching)

    of_bots = [wanted for wanted in query.filters.get("bot", [True]) if wanted]
    bots = replace(query, filters={**query.filters, "bot": of_bots}, limit=None, only=())
    reports = []
    for grouping, (bot_rows, _) in zip(groupings, fetch(bots, groupings, viewer), strict=True):
        groups: dict[tuple[Any, ...], list[Figures]] = defaultdict(list)
        for row in (*matching, *bot_rows):
            groups[tuple(row.group.get(name, "") for name in grouping)].append(row.figures)
        rows = [Row(dict(zip(grouping, values, strict=True)), total(each)) for values, each in groups.items()]
        reports.append(Report(rows, total(row.figures for row in rows), len(rows), True, is_partial, withheld))
    # Nothing to show must not read as no usage.
    if reports[0].totals == Figures() and (withheld or is_partial or (cells and not in_range)):
        raise TooFewPeople
    return reports


def _matches(group: dict[str, Any], query: ReportQuery, *, missing: Any = "", pooled: bool = False) -> bool:
    values = ((group.get(name, missing), wanted) for name, wanted in query.filters.items())
    return all(value in wanted or (pooled and value is POOLED) for value, wanted in values)


def _cells(query: ReportQuery, viewer: Viewer) -> tuple[list[Row], list[dict[str, Any]]]:
    """The cells of every month that the range touches, and the months' cost types that had too few people."""
    own = tuple(each.name for each in query.own_dimensions if each.privacy is Privacy.SHARED)
    months = Period(query.period.first.replace(day=1), Period.around(query.period.last, "month").last)
    grouping, apart = (*SHARED, *own, "user"), (*NEVER_POOLED, *own)
    everything = replace(ReportQuery.over(months, viewer.zone, bot=[False]), table=query.table)
    parts: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in fetch(everything, [grouping], viewer)[0][0]:
        parts[tuple(row.group[name] for name in apart)].append(row)
    cells, thin = [], []
    for values, rows in parts.items():
        if found := divide(rows, [name for name in SHARED if name not in apart], viewer.headcount):
            cells += found
        else:
            thin.append(dict(zip(apart, values, strict=True)))
    return cells, thin
