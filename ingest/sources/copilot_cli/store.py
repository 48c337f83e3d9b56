"""Reads session-store.db. From 1.0.70 it has each request, also for a session that ended without a shutdown event."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, groupby
from pathlib import Path

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.copilot_cli.identity import AGENT
from ingest.sources.copilot_cli.reduce import VERSION, Row, Usage
from ingest.sources.databases import opened
from ingest.sources.decoding import RowReader
from ingest.sources.parts import Part, Skipped
from ingest.sources.values import Allowed, Branch, Count, DurationMs, Folder, Id, Model, Word, fitting

STORED_CALL = "store.usage"
_TABLE = "assistant_usage_events"


class Call(Allowed):
    session_id: Id = ""
    agent_id: Id = ""
    created_at: datetime | None = None
    model: Model = ""
    input_tokens: Count | None = None
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count | None = None
    duration_ms: DurationMs | None = None
    initiator: Word = ""
    request_multiplier: float = 0
    total_nano_aiu: float = 0


_calls = RowReader(Call)


def reduce_store(path: Path, skipped: Skipped) -> Iterator[Part]:
    with opened(path, AGENT, skipped) as database:
        database.check_tables((_TABLE,))
        database.check_count_columns(_TABLE, (*Call.__struct_fields__, "reasoning_tokens"))
        sessions = {row.get("id"): row for row in database.select("sessions", ("id", "cwd", "branch"))}
        stored = database.select(_TABLE, Call.__struct_fields__, "session_id, rowid")
        calls = filter(None, (database.convert(values, _calls) for values in stored))
        for session, own_calls in groupby(calls, lambda call: call.session_id):
            details = sessions.get(session, {})
            header = PartHeader(AGENT, VERSION, fitting(str(details.get("cwd")), Folder))
            branch = fitting(str(details.get("branch") or ""), Branch)
            start = Row(session_id=session, branch=branch, type="session.start")
            yield from in_parts(chain([start], map(_row, own_calls)), header, lambda row: row.session_id or None)


def _row(call: Call) -> Row:
    usage = Usage(
        call.model,
        call.input_tokens,
        call.cache_read_tokens,
        call.cache_write_tokens,
        call.output_tokens,
        # A call that drew on the plan was not made with an own key. A free model draws nothing, so 0 shows nothing.
        is_byok=False if call.request_multiplier or call.total_nano_aiu else None,
        interaction_type="compaction" if call.initiator == "compaction" else "",
        duration=call.duration_ms,
    )
    at = call.created_at and call.created_at.replace(tzinfo=call.created_at.tzinfo or UTC)
    return Row(usage=usage, type=STORED_CALL, timestamp=at, agent_id=call.agent_id)
