"""The single requests behind a report, and the course of one agent session."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from math import ceil
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from ingest.ledger.models import Request
from spendweb.reports.dimensions import Detail
from spendweb.reports.fetch import select
from spendweb.reports.spec import ReportQuery
from spendweb.reports.sql import TOKENS, matching
from spendweb.visibility import Viewer

MOST_POINTS = 1000


class Turn(NamedTuple):
    """One request of a session. In a long session it stands for a run of requests, and is named by the last."""

    number: int
    id: UUID
    at: datetime
    by_subagent: bool
    context_tokens: int | None  # The largest prompt. None where the source gave no counts.
    cached_tokens: int
    split_tokens: int  # Prompt tokens whose source says how many were cached.
    measured: Decimal
    estimated: Decimal
    subscription: int
    unpriced: int


def in_sight(query: ReportQuery, viewer: Viewer) -> ReportQuery:
    """The query, narrowed to those whose single sessions and requests the viewer may see."""
    filters = viewer.restrict(query.filters)
    if not viewer.sees_in_full(filters):
        allowed = {viewer.user_id, *viewer.headcount.bots}
        filters = {**filters, "user": list(allowed.intersection(filters.get("user", allowed)))}
    return replace(query, filters=filters)


def all_requests(query: ReportQuery, viewer: Viewer) -> QuerySet[Request]:
    rows, parameters = matching(in_sight(query, viewer), viewer.zone, Detail.REQUEST)
    # The ORM takes no named parameters, so the driver writes them into the text.
    ids = connection.ops.compose_sql(f"SELECT u.id FROM {rows}", parameters)  # type: ignore[attr-defined]
    return Request.objects.filter(pk__in=RawSQL(ids.replace("%", "%%"), ()))


def some_requests(query: ReportQuery, viewer: Viewer, offset: int, limit: int, *, newest_first: bool) -> list[Request]:
    order = f"u.occurred_at {'DESC' if newest_first else ''}, u.id LIMIT {limit:d} OFFSET {offset:d}"
    ids = [pk for (pk,) in _select(f"SELECT u.id FROM {{rows}} ORDER BY {order}", query, viewer)]
    found = Request.objects.prefetch_related("user").in_bulk(ids)
    return [found[pk] for pk in ids if pk in found]


def turns(query: ReportQuery, viewer: Viewer, requests: int) -> list[Turn]:
    """At most about MOST_POINTS, in order. Usage that is not itemised has no place in the order, so it is left out."""
    sql = f"""
        SELECT max(number), (array_agg(id))[count(*)], max(occurred_at), by_subagent,
            max(prompt) FILTER (WHERE counted <> 'missing'),
            coalesce(sum(cache_read) FILTER (WHERE counted <> 'no_cache_split'), 0)::bigint,
            coalesce(sum(prompt) FILTER (WHERE counted <> 'no_cache_split'), 0)::bigint,
            coalesce(sum(cost_usd) FILTER (WHERE col = 'measured'), 0),
            coalesce(sum(cost_usd) FILTER (WHERE col = 'estimated'), 0),
            coalesce(sum(prompt + output) FILTER (WHERE col = 'subscription'), 0)::bigint,
            coalesce(sum(prompt + output) FILTER (WHERE col = 'unpriced'), 0)::bigint
        FROM (
            SELECT row_number() OVER (ORDER BY u.occurred_at, u.id) AS number, u.id, occurred_at, counted, col,
                subagent <> '' AS by_subagent, {TOKENS} - output AS prompt, cache_read, output, cost_usd
            FROM {{rows}} AND counted <> 'remainder'
        ) numbered
        GROUP BY (number - 1) / {max(1, ceil(requests / MOST_POINTS)):d}, by_subagent ORDER BY 1"""
    return [Turn(*row) for row in _select(sql, query, viewer)]


def _select(sql: str, query: ReportQuery, viewer: Viewer) -> list[tuple[Any, ...]]:
    rows, parameters = matching(in_sight(query, viewer), viewer.zone, Detail.REQUEST)
    return select(sql.format(rows=rows), parameters, viewer)
