"""Keeps the lines of a pi session that matter for usage, abandoned branches included."""

import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress

from msgspec import Raw

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader, Unreadable, items
from ingest.sources.format_checks import CountFields, check_version
from ingest.sources.parts import Part, Skipped
from ingest.sources.pi.rows import VERSION, Fields, Message, Row, Usage
from ingest.sources.values import Allowed, Folder, Model, Word, fitting

AGENT = "pi"
NEWEST_FORMAT = 3
MAX_SUBAGENT_DEPTH = 8
_SESSION_FILE = re.compile(r"_([\w-]{1,100})\.jsonl\Z")
_KEPT = ("model_change", "compaction", "branch_summary", "usage")


class NativeMessage(Message):
    details: Raw = Raw()


class Result(Allowed, rename="camel"):
    """One sub-agent's run."""

    agent: Word = ""
    model: Model = ""
    session_file: str | None = None
    messages: Raw = Raw()
    usage: Raw = Raw()


class Details(Allowed, rename="camel"):
    results: list[Result] | None = None
    session_file: str | None = None


class Line(Fields):
    message: NativeMessage | str | None = None
    cwd: str = ""
    version: float | None = None
    parent_session: str | None = None
    branched_from: str | None = None


_lines, _details, _messages = RowReader(Line), RowReader(Details), RowReader(NativeMessage)
_usage = RowReader(Usage)
_count_fields = CountFields(AGENT, "message.usage", Usage, "cost reasoning totalTokens")


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    header = PartHeader(AGENT, VERSION)
    rows = _kept(_count_fields.checked(lines, skipped), skipped, header)
    return in_parts(rows, header, _slot, lambda before, after: not after.repeats)


def _slot(row: Row) -> Hashable | None:
    if row.message:
        return "user" if row.message.role == "user" else None
    return row.type if row.type in ("session", "model_change") else None


def _kept(lines: Iterable[bytes], skipped: Skipped, header: PartHeader) -> Iterator[Row]:
    model = ("", "")
    for _, line in _lines.rows(lines, skipped):
        message = line.message
        if line.type == "session":
            header.folder = header.folder or fitting(line.cwd, Folder)
            check_version(AGENT, line.version, NEWEST_FORMAT, skipped)
            parent = _SESSION_FILE.search((line.parent_session or line.branched_from or "")[-200:])
            yield Row(line.type, line.id, line.timestamp, parent_session=parent[1] if parent else "")
        elif line.type in _KEPT:
            yield Row(
                line.type,
                line.id,
                line.timestamp,
                line.kind,
                line.provider,
                line.model,
                line.model_id,
                line.from_hook,
                line.usage,
            )
            model = (line.provider, line.model_id) if line.type == "model_change" else model
        elif line.type == "message" and isinstance(message, NativeMessage):
            if message.role == "assistant" and (message.provider, message.model) != model:
                model = message.provider, message.model  # A compaction names no model, and may open the next part.
                yield Row("model_change", provider=message.provider, model_id=message.model)
            if message.role == "user":
                yield Row(line.type, timestamp=line.timestamp, message=Message(message.role))
            for row in _calls(message, "", skipped, MAX_SUBAGENT_DEPTH):
                row.type, row.id, row.timestamp = line.type, "" if row.agent else line.id, line.timestamp
                yield row


def _calls(message: NativeMessage, agent: str, skipped: Skipped, depth: int) -> Iterator[Row]:
    """A message's usage. The usage on a tool's result is the sum of the sub-agents that the tool ran, if it ran any."""
    details = _details_of(message) if message.role == "toolResult" and depth else Details()
    has_messages, has_files, unlisted = False, bool(details.session_file), []
    for result in details.results or ():
        inner_messages = items(result.messages, _messages, skipped) if result.messages != Raw(b"null") else ()
        name = result.agent or "sub-agent"
        rows = [row for inner in inner_messages for row in _calls(inner, name, skipped, depth - 1)]
        yield from rows
        has_messages, has_files = has_messages or bool(rows), has_files or bool(result.session_file)
        if not rows and not result.session_file:
            unlisted.append(result)
    if message.usage is None and message.role == "assistant":
        message.usage = Usage()  # The call happened, and its counts are unknown.
    if message.usage and not has_messages:
        own = Message(*(getattr(message, name) for name in Message.__struct_fields__))
        yield Row(message=own, agent=agent, repeats=has_files)
    if message.usage and (has_messages or has_files):
        for result in unlisted:  # Only its own sum shows what such a sub-agent used.
            with suppress(Unreadable):
                usage = _usage.one(bytes(result.usage))
                yield Row(
                    message=Message(message.role, model=result.model, usage=usage), agent=result.agent or "sub-agent"
                )


def _details_of(message: NativeMessage) -> Details:
    details = bytes(message.details)
    with suppress(Unreadable):  # Any extension can put anything there.
        if b'"usage"' in details or b'"sessionFile"' in details:
            return _details.one(details)
    return Details()
