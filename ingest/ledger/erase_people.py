"""Strips a person's usage of its details, a step at a time. Call these under that person's lock.

Tokens and dollars stay, by time, project and model, with the ids that stop them from being counted again.
"""

from django.db import connection
from django.db.models import OuterRef, Subquery
from msgspec.structs import replace

from ingest.ledger import tables
from ingest.ledger.bulk import id_array
from ingest.ledger.count_joins import add_joins_of
from ingest.ledger.jobs import STEP_REQUESTS
from ingest.ledger.models import AgentSession, Place, PlanWindow, Project, RunningTotal, SessionMark, Void
from ingest.ledger.observed import NO_ORIGIN, pack
from ingest.ledger.valuation import Valuer
from ingest.records import Observation

START = ["-infinity", "00000000-0000-0000-0000-000000000000"]

NEXT = f"""
SELECT occurred_at::text, id::text, uuid_send(id) FROM (
    SELECT user_id, occurred_at, id FROM {tables.COUNTED}
    UNION ALL SELECT user_id, occurred_at, id FROM {tables.EXCLUDED}
) r WHERE user_id = %(user)s AND r.occurred_at >= %(at)s::timestamptz
    AND (r.occurred_at, r.id) > (%(at)s::timestamptz, %(id)s::uuid)
ORDER BY r.occurred_at, r.id LIMIT {STEP_REQUESTS}
"""
STRIP = """
UPDATE {} r SET observed = n.observed, session_id = NULL, token_id = NULL, is_unclaimed = false, branch = '',
    subagent = '', duration_ms = NULL
FROM unnest(%s::uuid[], %s::bytea[]) n (id, observed) WHERE r.id = n.id
"""


def strip_sessions_and_places(user_id: int) -> None:
    sessions = AgentSession.objects.filter(user_id=user_id)
    RunningTotal.objects.filter(session__in=sessions).delete()
    SessionMark.objects.filter(session__in=sessions).delete()
    Void.objects.filter(session__in=sessions.values("key")).update(session="[erased]")
    # A bare id stays, so that nobody else's copy of the session brings its totals back.
    sessions.update(facts=b"", first_at=None, last_at=None, client_version="", forked_from="", parent="")
    project_key = Subquery(Project.objects.filter(pk=OuterRef("project_id")).values("key"))
    Place.objects.filter(user_id=user_id).update(folder="", remote="", given_name=project_key)
    PlanWindow.objects.filter(user_id=user_id).delete()


def strip_requests(user_id: int, after: list[str]) -> tuple[int, list[str]]:
    """Strip the next requests after this time and id. Returns how many there were, and the last one's time and id."""
    with connection.cursor() as cursor:
        cursor.execute(NEXT, {"user": user_id, "at": after[0], "id": after[1]})
        if not (rows := cursor.fetchall()):
            return 0, after
        stored = tables.with_ids(pk for _, _, pk in rows)
        add_joins_of(stored, Valuer.current())
        stripped = [pack([(_anonymous(o), NO_ORIGIN) for o, _ in row.seen]) if row.seen else b"" for row in stored]
        for table in (tables.COUNTED, tables.EXCLUDED):
            cursor.execute(STRIP.format(table), [id_array(row.header.id for row in stored), stripped])
    return len(rows), list(rows[-1][:2])


def _anonymous(seen: Observation) -> Observation:
    return replace(seen, session="", branch="", subagent="", project="", remote="", duration_ms=None)
