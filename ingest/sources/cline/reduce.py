"""The allow-list of Cline's message files. The sums in a session's own file include copies, and are not read."""

from collections.abc import Iterator
from itertools import chain

from msgspec import Raw, field

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader, items, read_document
from ingest.sources.format_checks import CountFields, check_version
from ingest.sources.parts import Part, Skipped
from ingest.sources.remotes import host_and_path
from ingest.sources.sessions import is_tool_result
from ingest.sources.values import Allowed, Branch, Count, EpochMs, Folder, Id, Model, Time, Usd, Word, fitting

AGENT = "cline"
VERSION = 1
NEWEST_FORMAT = 1


class Metrics(Allowed, rename="camel"):
    input_tokens: Count | None = None  # With cache reads and writes.
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count | None = None  # Without reasoning, which no field holds.
    cost: Usd = 0.0


class ModelInfo(Allowed):
    id: Model = ""
    provider: Word = ""


class Message(Allowed, rename="camel"):
    id: Id = ""
    role: Word = ""
    ts: EpochMs | None = None
    model_info: ModelInfo | None = None
    metrics: Metrics | None = None


class Origin(Allowed, rename="camel"):
    parent_thread_id: Id = ""
    subagent: Id = ""
    version: Word = ""


class Fork(Allowed, rename="camel"):
    forked_from_session_id: Id = ""
    forked_at: Time | None = None


class Session(Allowed):
    id: Id = ""
    branch: Branch = ""
    origin: Origin = field(default_factory=Origin)
    fork: Fork = field(default_factory=Fork)


class Row(Allowed):
    session: Session | None = None
    message: Message | None = None


class Git(Allowed):
    url: str = ""
    branch: Branch = ""


class Metadata(Allowed):
    git: Git = field(default_factory=Git)
    fork: Fork = field(default_factory=Fork)


class SessionFile(Allowed):
    """`<id>.json`, which lies beside the message files."""

    cwd: str = ""
    metadata: Metadata = field(default_factory=Metadata)


class MessageFile(Allowed, rename="camel"):
    version: float | None = None
    session_id: Id = ""
    origin: Origin = field(default_factory=Origin)
    messages: Raw = Raw()


class NativeMessage(Message):
    content: Raw = Raw()


_files, _messages = RowReader(MessageFile), RowReader(NativeMessage)
_count_fields = CountFields(AGENT, "messages.*.metrics", Metrics)


def reduce_document(text: bytes, skipped: Skipped, details: SessionFile | None = None) -> Iterator[Part]:
    document, details = read_document(text, _files), details or SessionFile()
    check_version(AGENT, document.version, NEWEST_FORMAT, skipped)
    _count_fields.check(text, skipped)
    git = details.metadata.git
    header = PartHeader(AGENT, VERSION, fitting(details.cwd, Folder), host_and_path(git.url))
    session = Session(document.session_id, git.branch, document.origin, details.metadata.fork)
    rows = chain([Row(session)], _kept(document.messages, skipped))
    return in_parts(rows, header, lambda row: "session" if row.session else None)


def _kept(messages: Raw, skipped: Skipped) -> Iterator[Row]:
    for message in items(messages, _messages, skipped):
        if message.role == "assistant" and message.metrics:
            yield Row(message=Message(message.id, message.role, message.ts, message.model_info, message.metrics))
        elif message.role == "user" and not is_tool_result(message.content):
            yield Row(message=Message(role=message.role, ts=message.ts))
