"""The derived sums as tables for the report query, which then applies its filters, sums and visibility policy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ingest.ledger.models import LedgerChange
from spendweb.reports.dimensions import DIMENSIONS, Detail
from spendweb.reports.spec import ReportQuery, Table
from spendweb.visibility import Viewer

BRANCH = replace(DIMENSIONS["branch"], detail=Detail.PERSON_DAY)  # Unlike the daily rollups, these tables have it.


def over(table: Table, query: ReportQuery, *group_by: str, **filters: Sequence[Any]) -> ReportQuery:
    """The query's range and filters, on one of these tables."""
    table = replace(table, dimensions=(*table.dimensions, BRANCH))
    return replace(query, table=table, group_by=group_by, filters={**query.filters, **filters})


def is_behind(query: ReportQuery, viewer: Viewer) -> bool:
    """Whether usage in the query's range has changed since the sums were derived."""
    changes = LedgerChange.objects.filter(day__lte=query.period.last)
    if users := viewer.restrict(query.filters).get("user"):
        changes = changes.filter(user_id__in=users)
    # A session's change may reach its later days too.
    return changes.exclude(session_id=None, day__lt=query.period.first).exists()
