"""The allow-list of Qwen Code's chat files.

Only `api_response` events are counted. They cover sub-agents and background calls, and all other usage repeats them.
"""

from collections.abc import Iterable, Iterator

from msgspec import field

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader
from ingest.sources.format_checks import CountFields, check_version
from ingest.sources.parts import Part, Skipped
from ingest.sources.qwen_code.identity import AGENT
from ingest.sources.values import Allowed, Branch, Count, DurationMs, Folder, Id, Model, Time, Word, fitting

VERSION = 1
NEWEST_MAJOR_VERSION = 0
RESPONSE = "qwen-code.api_response"


class Event(Allowed):
    name: Word = field(default="", name="event.name")
    response_id: Id = ""
    model: Model = ""
    auth_type: Word = ""
    subagent_name: Word = ""
    duration_ms: DurationMs | None = None
    input_token_count: Count | None = None  # With cache reads and writes.
    cached_content_token_count: Count = 0
    output_token_count: Count | None = None
    thoughts_token_count: Count = 0
    total_token_count: Count = 0


class Payload(Allowed, rename="camel"):
    ui_event: Event | None = None


class ForkedFrom(Allowed, rename="camel"):
    session_id: Id = ""


class Row(Allowed, rename="camel"):
    type: Word = ""
    subtype: Word = ""
    uuid: Id = ""
    timestamp: Time | None = None
    session_id: Id = ""
    forked_from: ForkedFrom | None = None
    version: Word = ""
    git_branch: Branch = ""
    system_payload: Payload | None = None


class Line(Row):
    cwd: str = ""


_lines = RowReader(Line)
_count_fields = CountFields(AGENT, "systemPayload.uiEvent", Event, "tool_token_count", "token_count")


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    header = PartHeader(AGENT, VERSION)
    rows = _kept(_count_fields.checked(lines, skipped), skipped, header)
    return in_parts(rows, header, lambda row: "user" if row.type == "user" else None)


def _kept(lines: Iterable[bytes], skipped: Skipped, header: PartHeader) -> Iterator[Row]:
    for _, line in _lines.rows(lines, skipped):
        header.folder = header.folder or fitting(line.cwd, Folder)
        event = line.system_payload.ui_event if line.system_payload else None
        if event and event.name == RESPONSE:
            check_version(AGENT, line.version, NEWEST_MAJOR_VERSION, skipped)
            yield Row(*(getattr(line, name) for name in Row.__struct_fields__))
        elif (line.type == "user" and not line.subtype) or line.subtype == "chat_compression":
            yield Row(line.type, line.subtype, "", line.timestamp, line.session_id, line.forked_from)
