"""Reports while people are hidden: sums of the cells of `cells.py`, and of bots' usage as it is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied

from ingest.ledger.models import TagSet
from spendweb.reports.cells import divide
from spendweb.reports.dimensions import DIMENSIONS, TAG, Privacy
from spendweb.reports.fetch import checksums, fetch
from spendweb.reports.figures import Figures, total
from spendweb.reports.periods import Period
from spendweb.reports.spec import POOLED, Grouping, Report, ReportQuery, Row, Table
from spendweb.visibility import Headcount, TooFewPeople, Viewer

SHARED = tuple(name for name, each in DIMENSIONS.items() if each.privacy is Privacy.SHARED)
NEVER_POOLED = ("month", "column", "bot")
MOST_TAGS = 10  # Cells are divided by so many keys. Other tags show only where a whole cell shares them.
MONTHS_KEPT = 36
WEEK_MOVES_AT_MOST = 0.1


class _Month(NamedTuple):
    cells: list[Row]
    thin: list[dict[str, Any]]  # The cost types that too few people had.
    blurred: list[tuple[str, Period, Period]]  # A cost type, a week that pooling changed by much, and its month.


def hidden_reports(query: ReportQuery, viewer: Viewer, groupings: Sequence[Grouping]) -> list[Report]:
    """Their rows are in no order."""
    used = replace(query, group_by=tuple(name for grouping in groupings for name in grouping)).dimensions
    if any(each.privacy is Privacy.PERSONAL for each in used):
        raise viewer.refusal()
    if not query.covers_whole_days(viewer.zone):
        raise PermissionDenied(f"People are hidden here, so a report covers whole days in {viewer.zone.key}.")

    period, months = query.period, _months(query, viewer)
    cells, thin = [cell for each in months for cell in each.cells], [group for each in months for group in each.thin]
    approximate = frozenset(
        column
        for column, week, month in (entry for each in months for entry in each.blurred)
        if week.first <= period.last and period.first <= week.last and not period.contains(month)
    )
    in_range = [cell for cell in cells if period.first <= cell.group["day"] <= period.last]
    approximate |= {cell.group["column"] for cell in cells} - {cell.group["column"] for cell in in_range}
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
        totals = total(row.figures for row in rows)
        reports.append(Report(rows, totals, len(rows), True, is_partial, withheld, approximate))
    # Nothing to show must not read as no usage.
    if reports[0].totals == Figures() and (withheld or is_partial or (cells and not in_range)):
        raise TooFewPeople
    return reports


def _matches(group: dict[str, Any], query: ReportQuery, *, missing: Any = "", pooled: bool = False) -> bool:
    values = ((group.get(name, missing), wanted) for name, wanted in query.filters.items())
    return all(value in wanted or (pooled and value is POOLED) for value, wanted in values)


def _months(query: ReportQuery, viewer: Viewer) -> list[_Month]:
    """Every month with usage that the range touches."""
    days = Period(query.period.first.replace(day=1), Period.around(query.period.last, "month").last)
    key = ("cells", days, repr(query.table))
    if key not in viewer.memo:
        found = checksums(_usage(days, query.table, viewer), viewer)
        viewer.memo[key] = [_month(first, found[first], query.table, viewer) for first in sorted(found)]
    return viewer.memo[key]


def _usage(days: Period, table: Table | None, viewer: Viewer) -> ReportQuery:
    """People's usage, grouped by everything that a cell can tell apart."""
    own = [each.name for each in table.dimensions if each.privacy is Privacy.SHARED] if table else []
    grouping = ("month", *(name for name in SHARED if name != "month"), *own, "tag_set", "person")
    return ReportQuery(*days.bounds(viewer.zone), viewer.zone, grouping, {"bot": [False]}, table=table)


def _month(first: date, checksum: Any, table: Table | None, viewer: Viewer) -> _Month:
    """Dividing a month takes far longer than its checksum, so each process keeps the result."""
    kept, version = _kept(first, table and table.sql), (checksum, viewer.headcount)
    if month := kept.get(version):
        return month
    usage = _usage(Period.around(first, "month"), table, viewer)
    month = _divide_month(usage, viewer)
    if checksums(usage, viewer).get(first) == checksum:  # No usage arrived meanwhile.
        kept.clear()
        kept[version] = month
    return month


@lru_cache(MONTHS_KEPT)
def _kept(first: date, table_sql: str | None) -> dict[tuple[Any, Headcount], _Month]:
    return {}


def _divide_month(usage: ReportQuery, viewer: Viewer) -> _Month:
    ((rows, _),) = fetch(usage, [usage.group_by], viewer)
    apart = [name for name in usage.group_by if name in NEVER_POOLED or name not in DIMENSIONS]
    order = [*(name for name in SHARED if name not in apart), *_expand_tags(rows)]
    parts: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in rows:
        parts[tuple(row.group[name] for name in apart)].append(row)
    month = _Month([], [], [])
    for values, own in parts.items():
        if cells := divide(own, order, viewer.headcount):
            month.cells.extend(cells)
            month.blurred.extend((own[0].group["column"], week, usage.period) for week in _blurred_weeks(own, cells))
        else:
            month.thin.append(dict(zip(apart, values, strict=True)))
    return month


def _blurred_weeks(rows: list[Row], cells: list[Row]) -> list[Period]:
    true, shown = Counter[date](), Counter[date]()
    for tokens, source in ((true, rows), (shown, cells)):
        for row in source:
            tokens[row.group["week"]] += row.figures.tokens
    blurred = [week for week in true if abs(shown[week] - true[week]) > WEEK_MOVES_AT_MOST * shown[week]]
    # A week with no cell is not named, as that would tell when its few people worked.
    return [Period.around(week, "week") for week in blurred if shown[week]]


def _expand_tags(rows: list[Row]) -> list[str]:
    """Give each row its tags as dimensions. Returns those that most people use."""
    tag_sets = dict(TagSet.objects.filter(pk__in={row.group["tag_set"] for row in rows}).values_list("pk", "tags"))
    people = defaultdict(set)
    for row in rows:
        for key, value in tag_sets.get(row.group.pop("tag_set"), {}).items():
            row.group[TAG + key] = value
            people[TAG + key].add(row.group["person"])
    return sorted(people, key=lambda name: (-len(people[name]), name))[:MOST_TAGS]
