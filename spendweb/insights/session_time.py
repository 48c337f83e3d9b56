"""Session time: elapsed, from the first event to the last, and active, inside turns or requests."""

from dataclasses import dataclass

from django.db import connection

from ingest.records import MarkKind
from spendweb.insights.stored import over
from spendweb.reports.spec import ReportQuery, Table
from spendweb.reports.sql import matching
from spendweb.visibility import Viewer

IN_TURNS = """
    SELECT session_id, extract(epoch FROM sum(upper(span) - lower(span)))::float FROM (
        SELECT session_id, unnest(range_agg(tstzrange(started_at, ended_at))) AS span FROM ledger_sessionmark
        WHERE session_id = ANY(%s) AND kind = %s AND ended_at > started_at GROUP BY session_id
    ) spans GROUP BY session_id
"""
SUMS = """
    SELECT count(*), count(*) - count(elapsed_seconds), count(*) - count(active_seconds),
        sum(elapsed_seconds), sum(active_seconds),
        sum(active_seconds) / sum(elapsed_seconds) FILTER (WHERE active_seconds IS NOT NULL)
    FROM insights_sessionprofile JOIN ledger_agentsession session ON session.id = session_id,
        nullif(greatest(extract(epoch FROM last_at - first_at)::float, active_seconds), 0) AS elapsed_seconds
    WHERE day >= %(first_day)s AND day < %(end_day)s AND session_id IN (SELECT u.session_id FROM {usage})
"""


@dataclass(frozen=True)
class SessionTime:
    """Added up over sessions, so two at once count twice. None is unknown."""

    sessions: int
    without_elapsed: int
    without_active: int
    elapsed_seconds: float | None
    active_seconds: float | None
    active_share: float | None  # Of the elapsed time of the sessions that have both.


def seconds_in_turns(session_ids: list[int]) -> dict[int, float]:
    """Turns that overlap count once."""
    with connection.cursor() as cursor:
        cursor.execute(IN_TURNS, [session_ids, MarkKind.TURN.value])
        return dict(cursor.fetchall())


def session_time(query: ReportQuery, viewer: Viewer) -> SessionTime:
    """Of the sessions that began in the range. Raises PermissionDenied if they may include hidden people's."""
    filters = viewer.restrict(query.filters)
    if not viewer.sees_in_full(filters):
        raise viewer.refusal()
    usage, parameters = matching(over(Table("SELECT * FROM insights_branchusage"), query, **filters), viewer.zone)
    with connection.cursor() as cursor:
        cursor.execute(SUMS.format(usage=usage), parameters)
        return SessionTime(*cursor.fetchone())
