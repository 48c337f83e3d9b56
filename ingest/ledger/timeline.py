"""Stores what uploads say beside their requests: turns, compactions and plan limits."""

from typing import Any

from django.db import connection

from ingest.ledger.parsed import ParsedChunk
from ingest.ledger.rollups import ZONE
from ingest.ledger.sessions import Sessions

MARKS = f"""
WITH saved AS (
    INSERT INTO ledger_sessionmark AS m (session_id, kind, started_at, ended_at)
    SELECT session_id, kind, started_at, max(ended_at)
    FROM unnest(%s::int8[], %s::text[], %s::timestamptz[], %s::timestamptz[]) n (session_id, kind, started_at, ended_at)
    GROUP BY 1, 2, 3
    ON CONFLICT (session_id, kind, started_at) DO UPDATE SET ended_at = excluded.ended_at
    WHERE excluded.ended_at > coalesce(m.ended_at, '-infinity')
    RETURNING session_id, started_at
)
INSERT INTO ledger_ledgerchange (user_id, day, session_id, since)
SELECT s.user_id, (started_at AT TIME ZONE {ZONE})::date, s.id, min(started_at)
FROM saved JOIN ledger_agentsession s ON s.id = session_id GROUP BY 1, 2, 3
"""
WINDOWS = """
INSERT INTO ledger_planwindow AS w (user_id, agent, window_minutes, used_percent, resets_at, read_at)
SELECT DISTINCT ON (1, 2, 3) *
FROM unnest(%s::int8[], %s::text[], %s::int4[], %s::float8[], %s::timestamptz[], %s::timestamptz[])
ORDER BY 1, 2, 3, 6 DESC, 4 DESC
ON CONFLICT (user_id, agent, window_minutes) DO UPDATE
SET used_percent = excluded.used_percent, resets_at = excluded.resets_at, read_at = excluded.read_at
WHERE (excluded.read_at, excluded.used_percent) > (w.read_at, w.used_percent)
"""


def save_marks(chunks: list[ParsedChunk], sessions: Sessions) -> None:
    rows = [
        (session.id, str(mark.kind), mark.started_at, mark.ended_at)
        for chunk in chunks
        for mark in chunk.marks
        if not (session := sessions[chunk.user_id, mark.agent, mark.session]).is_erased
    ]
    _upsert(MARKS, rows)


def save_windows(chunks: list[ParsedChunk]) -> None:
    rows = [
        (chunk.user_id, w.agent, w.window_minutes, float(w.used_percent), w.resets_at, w.read_at)
        for chunk in chunks
        for w in chunk.windows
    ]
    _upsert(WINDOWS, rows)


def _upsert(statement: str, rows: list[Any]) -> None:
    if rows:
        with connection.cursor() as cursor:
            cursor.execute(statement, [list(column) for column in zip(*rows, strict=True)])
