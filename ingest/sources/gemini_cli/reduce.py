"""The allow-list of Gemini CLI's chat files, in both forms: lines, and one document."""

from collections.abc import Hashable, Iterable, Iterator

from msgspec import Raw, field

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader, items, read_document
from ingest.sources.format_checks import CountFields
from ingest.sources.gemini_cli.identity import AGENT
from ingest.sources.parts import Part, Skipped
from ingest.sources.values import Allowed, Count, Folder, Id, Model, Time, Word, fitting

VERSION = 2


class Tokens(Allowed):
    input: Count | None = None
    cached: Count = 0
    output: Count | None = None
    thoughts: Count = 0
    tool: Count = 0
    total: Count = 0

    @property
    def uncached(self) -> int:
        """Cached tokens are inside the input, unless the total shows that they were counted beside it."""
        prompt = self.input or 0
        is_beside = self.total == prompt + self.cached + (self.output or 0) + self.thoughts + self.tool
        return (prompt if is_beside else max(prompt - self.cached, 0)) + self.tool

    @property
    def output_with_thoughts(self) -> int:
        return (self.output or 0) + self.thoughts


class Row(Allowed, rename="camel"):
    type: Word = ""
    id: Id = ""
    timestamp: Time | None = None
    model: Model = ""
    tokens: Tokens | None = None
    session_id: Id = ""
    start_time: Time | None = None
    kind: Word = ""


class Edit(Allowed):
    messages: Raw = Raw()


class Line(Row):
    content: Raw = Raw()
    directories: list[str] | None = None
    messages: Raw = Raw()
    edit: Edit | None = field(default=None, name="$set")


_reader = RowReader(Line)
_count_fields = CountFields(AGENT, "tokens", Tokens)


def reduce_lines(lines: Iterable[bytes], skipped: Skipped, folder: str = "", parent: str = "") -> Iterator[Part]:
    """Only a file's place on disk names its folder and a sub-agent's parent session."""
    lines = _count_fields.checked(lines, skipped)
    return _parts((line for _, line in _reader.rows(lines, skipped)), skipped, folder, parent)


def reduce_document(text: bytes, skipped: Skipped, folder: str = "", parent: str = "") -> Iterator[Part]:
    return _parts([read_document(text, _reader)], skipped, folder, parent)


def _parts(lines: Iterable[Line], skipped: Skipped, folder: str, parent: str) -> Iterator[Part]:
    header = PartHeader(AGENT, VERSION, fitting(folder, Folder), session=fitting(parent, Id))
    return in_parts(_kept(lines, skipped, header), header, _slot)


def _slot(row: Row) -> Hashable | None:
    return row.type if row.type != "gemini" else None


def _kept(lines: Iterable[Line], skipped: Skipped, header: PartHeader) -> Iterator[Row]:
    """Edits that remove messages are ignored, because the calls were still paid for."""
    has_header, last = False, None
    for line in lines:
        if line.session_id and not line.type and not has_header:
            has_header = True
            header.folder = header.folder or fitting((line.directories or [""])[0], Folder)
            yield Row("header", session_id=line.session_id, start_time=line.start_time, kind=line.kind)
        listed = line.edit.messages if line.edit else line.messages
        for message in items(listed, _reader, skipped) if listed else (line,):
            if message.type == "gemini" and message.tokens:
                row = Row(message.type, message.id, message.timestamp, message.model, message.tokens)
                if row != last:  # A message is written again as its tool calls run.
                    yield (last := row)
            elif message.type == "user" and b'"functionResponse"' not in bytes(message.content)[:100]:
                yield Row(message.type, timestamp=message.timestamp)
