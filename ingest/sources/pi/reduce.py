"""Keeps the lines of a pi session that bear on usage, abandoned branches included."""

import re
from collections.abc import Hashable, Iterable, Iterator

from msgspec import Raw

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader, Unreadable, items
from ingest.sources.parts import Part, Skipped
from ingest.sources.pi.rows import VERSION, Fields, Message, Row
from ingest.sources.values import Allowed, Folder, Word, fitting

AGENT = "pi"
MAX_SUBAGENT_DEPTH = 8
_SESSION_FILE = re.compile(r"_([\w-]{1,100})\.jsonl\Z")
_KEPT = ("model_change", "compaction", "branch_summary", "usage")


class NativeMessage(Message):
    details: Raw = Raw()  # Any extension can put anything here.


class Result(Allowed):
    agent: Word = ""
    messages: Raw = Raw()


class Details(Allowed):
    results: list[Result] | None = None


class Line(Fields):
    message: NativeMessage | str | None = None
    cwd: str = ""
    parent_session: str | None = None
    branched_from: str | None = None


_lines, _details, _messages = RowReader(Line), RowReader(Details), RowReader(NativeMessage)


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    header = PartHeader(AGENT, VERSION)
    return in_parts(_kept(lines, skipped, header), header, _slot)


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
            for agent, call in _calls(message, "", skipped, MAX_SUBAGENT_DEPTH):
                yield Row(line.type, "" if agent else line.id, line.timestamp, message=call, agent=agent)


def _calls(message: NativeMessage, agent: str, skipped: Skipped, depth: int) -> Iterator[tuple[str, Message]]:
    """A message's usage. A sub-agent has no file: its messages are in the result of the tool that ran it."""
    nested = False
    for result in _results(message) if message.role == "toolResult" and depth else ():
        for inner in items(result.messages, _messages, skipped):
            for call in _calls(inner, result.agent or "sub-agent", skipped, depth - 1):
                nested = True
                yield call
    if message.usage and not nested:  # Otherwise it is their sum.
        yield agent, Message(*(getattr(message, name) for name in Message.__struct_fields__))


def _results(message: NativeMessage) -> list[Result]:
    details = bytes(message.details)
    try:
        return (_details.one(details).results or []) if b'"usage"' in details else []
    except Unreadable:  # Another extension's own shape.
        return []
