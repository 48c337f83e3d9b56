"""The allow-list of OpenCode's sessions and messages, and the reader of `opencode export`."""

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import field

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader, Unreadable, document_fields, items
from ingest.sources.opencode.identity import AGENT
from ingest.sources.parts import Part, Refused, Skipped
from ingest.sources.values import Allowed, Count, EpochMs, Folder, Id, Model, Usd, Word, fitting

VERSION = 1


class Cache(Allowed):
    read: Count = 0
    write: Count = 0


class Tokens(Allowed):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    total: Count = 0
    cache: Cache = field(default_factory=Cache)


class Times(Allowed):
    created: EpochMs | None = None
    completed: EpochMs | None = None


class Session(Allowed):
    id: Id = ""
    parent_id: Id | None = field(default=None, name="parentID")
    version: Word = ""
    time: Times = field(default_factory=Times)


class Message(Allowed):
    role: Word = ""
    time: Times = field(default_factory=Times)
    provider_id: Word = field(default="", name="providerID")
    model_id: Model = field(default="", name="modelID")
    mode: Word = ""
    cost: Usd = 0.0
    tokens: Tokens | None = None


class Row(Allowed):
    session: Session | None = None
    message: Message | None = None


class ExportedSession(Session):
    directory: str = ""


class Exported(Allowed):
    info: Message | None = None


def session_parts(session: Session, folder: str, top: str, messages: Iterable[Message]) -> Iterator[Part]:
    """`top` is the session at the root of a sub-agent's tree, where that is known."""
    header = PartHeader(AGENT, VERSION, fitting(folder, Folder), session=fitting(top, Id))
    rows = chain([Row(session)], (Row(message=kept) for message in messages if (kept := _kept(message))))
    return in_parts(rows, header, _slot)


def _kept(message: Message) -> Message | None:
    if message.role == "user":
        return Message(message.role, message.time)
    return message if message.role == "assistant" and message.tokens and message.tokens != Tokens() else None


def _slot(row: Row) -> str | None:
    return "session" if row.session else "user" if row.message and row.message.role == "user" else None


def reduce_export(text: bytes, skipped: Skipped) -> Iterator[Part]:
    fields = document_fields(text)
    try:
        info = RowReader(ExportedSession).one(bytes(fields["info"]))
    except Unreadable as reason:
        raise Refused(f"The export's `info` is unreadable: {reason}.") from None
    messages = (entry.info for entry in items(fields["messages"], RowReader(Exported), skipped) if entry.info)
    session = Session(info.id, info.parent_id, info.version, Times(info.time.created))
    return session_parts(session, info.directory, info.parent_id or "", messages)
