"""The allow-list of Goose's database: each session's running total, and the calls in its usage ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.databases import Database, opened
from ingest.sources.decoding import RowReader, text_of, top_level
from ingest.sources.format_checks import check_version
from ingest.sources.parts import Part, Skipped
from ingest.sources.values import Allowed, Count, EpochSeconds, Folder, Id, Model, Total, Usd, Word, fitting

AGENT = "goose"
VERSION = 1
NEWEST_SCHEMA = 15
STARTS_WITH_OLDER_MESSAGE = """
SELECT m.created_timestamp < strftime('%s', s.created_at) - 60
FROM messages m JOIN sessions s ON s.id = m.session_id WHERE m.session_id = ? ORDER BY m.rowid LIMIT 1
"""
_COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


class Session(Allowed):
    id: Id = ""
    parent_session_id: Id = ""
    created_at: datetime | None = None  # In UTC, which Goose may not say.
    updated_at: datetime | None = None
    provider_name: Word = ""
    model: Model = ""
    accumulated_input_tokens: Total = 0  # With cache reads and writes.
    accumulated_cache_read_tokens: Total = 0
    accumulated_cache_write_tokens: Total = 0
    accumulated_output_tokens: Total = 0


class Call(Allowed):
    id: Total = 0
    created_timestamp: EpochSeconds | None = None
    model: Model = ""
    input_tokens: Count | None = None  # With cache reads and writes.
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count | None = None
    cost: Usd = 0.0
    cost_source: Word = ""
    is_compaction: bool = False


class Row(Allowed):
    session: Session | None = None
    call: Call | None = None


_sessions, _calls = RowReader(Session), RowReader(Call)


def reduce_database(path: Path, skipped: Skipped) -> Iterator[Part]:
    with opened(path, AGENT, skipped) as database:
        database.check_tables(("sessions", "usage_ledger", "messages", "thread_messages"))
        database.check_count_columns("usage_ledger", (*Call.__struct_fields__, "total_tokens"))
        for values in database.select("schema_version", ("version",)):
            check_version(AGENT, values["version"], NEWEST_SCHEMA, skipped)
        calls = defaultdict[str, list[Row]](list)
        sums = defaultdict[str, Counter[str]](Counter)
        for values in database.select("usage_ledger", (*Call.__struct_fields__, "session_id")):
            key = values.get("session_id", "")
            sums[key].update({name: values[name] for name in _COUNTS if isinstance(values.get(name), int)})
            # A carried-forward row is the session's sum from before the ledger began, and no request.
            if values.get("cost_source") != "carried_forward" and (call := database.convert(values, _calls)):
                calls[key].append(Row(call=call))
        for values in database.select("sessions", (*Session.__struct_fields__, "working_dir", "model_config_json")):
            values["model"] = text_of(top_level(str(values.pop("model_config_json", "")).encode()), "model_name")
            if session := database.convert(values, _sessions):
                is_imported = _is_imported(database, session.id)
                for name in _COUNTS:
                    total = max(sums[session.id][name], getattr(session, f"accumulated_{name}"))
                    setattr(session, f"accumulated_{name}", 0 if is_imported else total)
                header = PartHeader(AGENT, VERSION, fitting(str(values.get("working_dir")), Folder))
                rows = [Row(session), *calls[session.id]]
                yield from in_parts(rows, header, lambda row: "session" if row.session else None)


def _is_imported(database: Database, session: str) -> bool:
    """An import keeps the totals and the times of another session, which may be counted from its own files."""
    has_times = "created_timestamp" in database.columns("messages")
    return has_times and database.execute(STARTS_WITH_OLDER_MESSAGE, (session,)).fetchone() == (1,)
