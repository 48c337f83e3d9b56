"""Reads the database of OpenCode 1.2 and later. OpenCode 2 has new tables, and keeps the old ones after an upgrade."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from ingest.sources.databases import Database, opened
from ingest.sources.decoding import RowReader, Unreadable
from ingest.sources.format_checks import CountFields, check_version
from ingest.sources.opencode import reduce
from ingest.sources.opencode.reduce import MessagePart, MessageV2, SessionInfo
from ingest.sources.opencode.rows import Message, Tokens
from ingest.sources.parts import Part, Skipped
from ingest.sources.streams import LINE_TOO_LONG, MAX_LINE_BYTES
from ingest.sources.values import Allowed, Id

T = TypeVar("T")

SESSION_COLUMNS = ("id", "parent_id", "version", "time_created", "directory")
# The tables that are read, and those that look as if they held usage but do not.
KNOWN_TABLES = (
    *("session", "message", "part", "event", "session_v2", "session_message"),
    *("session_input", "session_pending", "session_inbox", "permission", "kilo_board_message"),
)
_DATA = f"CASE WHEN length(data) <= {MAX_LINE_BYTES} THEN CAST(data AS BLOB) END"
MESSAGES = f"SELECT id, {_DATA} FROM message WHERE session_id = ?"
STEPS = f"SELECT message_id, {_DATA} FROM part WHERE session_id = ? AND instr(data, '\"step-finish\"') ORDER BY id"
MESSAGES_V2 = f"SELECT id, type, {_DATA} FROM session_message WHERE session_id = ? ORDER BY time_created"
HAS_REMOVED = "SELECT 1 FROM event WHERE aggregate_id = ? AND type GLOB 'message.removed*' LIMIT 1"
UPDATES = f"SELECT {_DATA} FROM event WHERE aggregate_id = ? AND type GLOB 'message.updated*' ORDER BY seq"


class Identified(Message):
    id: Id = ""


class Update(Allowed):
    info: Identified


_messages_v2, _updates = RowReader(MessageV2), RowReader(Update)


def reduce_database(agent: str, newest_major_version: int, path: Path, skipped: Skipped) -> Iterator[Part]:
    with opened(path, agent, skipped) as database:
        database.check_tables(KNOWN_TABLES)
        store = _Store(database, CountFields(agent, "tokens", Tokens, "cache"), skipped)
        sessions = store.sessions()
        for info in sessions.values():
            check_version(agent, info.version, newest_major_version, skipped)
            top = reduce.top_session(info.parent_id, lambda key: sessions[key].parent_id if key in sessions else None)
            yield from reduce.session_parts(agent, info, top, store.messages(info.id))


class _Store:
    def __init__(self, database: Database, count_fields: CountFields, skipped: Skipped) -> None:
        self._database, self._count_fields, self._skipped = database, count_fields, skipped

    def sessions(self) -> dict[str, SessionInfo]:
        found = {}
        for table in ("session_v2", "session"):
            for row in self._database.select(table, SESSION_COLUMNS, "time_created, id"):
                values = row | {"parentID": row.get("parent_id"), "time": {"created": row["time_created"]}}
                if info := self._database.convert(values, reduce.sessions):
                    found[info.id] = info
        return found

    def messages(self, session: str) -> list[Message]:
        messages = self._messages_v1(session) if "message" in self._database.tables else {}
        if "session_message" in self._database.tables:
            # OpenCode 2 copies the old rows, without their steps and totals. Some 1.x releases write both forms.
            old = {_counts(call.tokens) for each in messages.values() for call in (each, *each.steps) if call.tokens}
            for key, message in self._messages_v2(session):
                if key not in messages and not (message.tokens and _counts(message.tokens) in old):
                    messages[key] = message
        return list(messages.values())

    def _messages_v1(self, session: str) -> dict[str, Message]:
        execute, tables = self._database.execute, self._database.tables
        messages = self._undone(session) if "event" in tables else {}
        for key, data in execute(MESSAGES, (session,)):
            if message := self._read(data, reduce.messages):
                messages[key] = message
        parts = defaultdict[str, list[MessagePart]](list)
        for key, data in execute(STEPS, (session,)) if "part" in tables else ():
            if part := self._read(data, reduce.message_parts):
                parts[key].append(part)
        for key, message in messages.items():
            message.steps = reduce.steps_of(parts[key])
        return messages

    def _messages_v2(self, session: str) -> Iterator[tuple[str, Message]]:
        model = None
        for key, kind, data in self._database.execute(MESSAGES_V2, (session,)):
            if kind in ("user", "assistant", "compaction") and (message := self._read(data, _messages_v2)):
                model = message.model if message.model.id or not model else model  # A compaction may name none.
                message.type, message.model = kind, model
                yield key, message.as_message()

    def _undone(self, session: str) -> dict[str, Message]:
        """Undo deletes messages that were paid for. The event log still has them."""
        if not self._database.execute(HAS_REMOVED, (session,)).fetchall():
            return {}
        versions = (data or b"" for (data,) in self._database.execute(UPDATES, (session,)))
        latest = {update.info.id: update.info for _, update in _updates.rows(versions, Skipped())}
        fields = Message.__struct_fields__
        return {key: Message(*(getattr(info, name) for name in fields)) for key, info in latest.items()}

    def _read(self, data: bytes | None, reader: RowReader[T]) -> T | None:
        try:
            if data is None:
                raise Unreadable(LINE_TOO_LONG)
            self._count_fields.check(data, self._skipped)
            return reader.one(data)
        except Unreadable as reason:
            self._skipped.add(str(reason))
            return None


def _counts(tokens: Tokens) -> tuple[int, ...]:
    return *tokens.prompt, (tokens.output or 0) + tokens.reasoning
