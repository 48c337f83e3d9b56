"""Runs a report's SQL. It asks no policy, so everything outside this package goes through `query.py`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import connection

from spendweb.database.replica import for_reading
from spendweb.reports.figures import Figures
from spendweb.reports.spec import Grouping, ReportQuery, Row
from spendweb.reports.sql import compile_checksums, compile_query, detail_of, grouping_mask
from spendweb.visibility import Viewer

MANY_ROWS = 10_000


def select(sql: str, parameters: dict[str, Any], viewer: Viewer) -> list[tuple[Any, ...]]:
    """Jobs and budget checks have no reader, and stay on the primary so that they never wait for a replica."""
    with (for_reading() if viewer.user_id else connection).cursor() as cursor:
        cursor.execute(sql, parameters)
        if cursor.rowcount < MANY_ROWS:
            return cursor.fetchall()
        # Names, days and zeros repeat from row to row, and would take most of the memory.
        known: list[dict[Any, Any]] = [{} for _ in cursor.description]
        return [tuple(map(dict.setdefault, known, row, row)) for row in cursor]


def checksums(query: ReportQuery, viewer: Viewer) -> dict[Any, Any]:
    return dict(select(*compile_checksums(query, viewer.zone), viewer))


def fetch(query: ReportQuery, groupings: Sequence[Grouping], viewer: Viewer) -> list[tuple[list[Row], int]]:
    """For each grouping its rows, and how many there are before any limit."""
    scans: dict[object, list[Grouping]] = defaultdict(list)
    for grouping in groupings:
        # Those that read one table share a scan, unless a time would make its first sums as many as its rows.
        shares = query.limit is None and not any(query.dimension(name).is_time for name in grouping)
        scans[detail_of(replace(query, group_by=grouping)) if shares else grouping].append(grouping)

    def figures(sums: Sequence[Any]) -> Figures:
        return Figures(**dict(zip(query.only, sums, strict=True))) if query.only else Figures(*sums)

    found = {}
    for scan in scans.values():
        names = tuple(dict.fromkeys(name for grouping in scan for name in grouping))
        results = select(*compile_query(replace(query, group_by=names), scan, viewer.zone), viewer)
        for grouping in scan:
            mask, places = grouping_mask(names, grouping), {name: names.index(name) for name in grouping}
            rows = [
                Row({name: result[place] for name, place in places.items()}, figures(result[len(names) : -2]))
                for result in results
                if result[-2] == mask
            ]
            found[grouping] = rows, results[0][-1] if results else 0
    return [found[grouping] for grouping in groupings]
