"""The allow-list of Copilot CLI's session events."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Annotated

from msgspec import Meta, Raw

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.copilot_cli.identity import AGENT
from ingest.sources.decoding import RowReader, Unreadable
from ingest.sources.format_checks import CountFields, check_version
from ingest.sources.parts import Part, Skipped
from ingest.sources.values import Allowed, Branch, Count, DurationMs, Folder, Id, Model, Time, Total, Usd, Word, fitting

VERSION = 2
NEWEST_FORMAT = 1
PLACES = ("session.start", "session.resume", "session.context_changed")
_KEPT = (
    *PLACES,
    "session.usage_record",
    "session.shutdown",
    "session.compaction_complete",
    "subagent.started",
    "session.model_change",
)


class Usage(Allowed, rename="camel"):
    model: Model = ""
    input_tokens: Count | None = None
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count | None = None
    api_call_id: Id = ""
    is_byok: bool | None = None
    provider_type: Word = ""
    interaction_type: Word = ""
    duration: DurationMs | None = None


class Totals(Allowed, rename="camel"):
    input_tokens: Total = 0
    cache_read_tokens: Total = 0
    cache_write_tokens: Total = 0
    output_tokens: Total = 0


class Requests(Allowed):
    cost: Usd = 0.0  # In premium requests, not dollars.


class ModelMetrics(Allowed):
    usage: Totals | None = None
    requests: Requests | None = None


class Fields(Allowed, rename="camel"):
    session_id: Id = ""
    copilot_version: Word = ""
    agent_name: Word = ""
    branch: Branch = ""
    success: bool = True
    usage: Usage | None = None
    model_metrics: Annotated[dict[Model, ModelMetrics], Meta(max_length=100)] | None = None


class Row(Fields):
    """An event with the fields of its `data` at the top level, or a row of the session store in the same form."""

    type: Word = ""
    timestamp: Time | None = None
    agent_id: Id = ""


class Context(Allowed):
    cwd: str = ""
    branch: Branch = ""


class CompactionUsage(Usage):
    # The names up to 1.0.34.
    input: Count | None = None
    cached_input: Count = 0
    output: Count | None = None


class Data(Fields):
    context: Context | None = None
    version: float | None = None
    selected_model: Model = ""
    new_model: Model = ""
    compaction_tokens_used: CompactionUsage | None = None


class Line(Allowed, rename="camel"):
    type: str = ""
    timestamp: Time | None = None
    agent_id: Id | None = None
    data: Raw = Raw()


_lines, _data = RowReader(Line), RowReader(Data)
_count_fields = CountFields(AGENT, "data.usage", Usage, "reasoningTokens maxPromptTokens maxOutputTokens", "Tokens")


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    header = PartHeader(AGENT, VERSION)
    return in_parts(_kept(_count_fields.checked(lines, skipped), skipped, header), header, _slot)


def _slot(row: Row) -> Hashable | None:
    if row.type == "subagent.started":
        return row.type, row.agent_id
    return row.type if row.type in (*PLACES, "user.message") else None


def _kept(lines: Iterable[bytes], skipped: Skipped, header: PartHeader) -> Iterator[Row]:
    model = ""
    for number, line in _lines.rows(lines, skipped):
        if line.type == "user.message" and not line.agent_id:
            yield Row(type=line.type, timestamp=line.timestamp)
        elif line.type in _KEPT:
            try:
                data = _data.one(bytes(line.data) or b"{}")
            except Unreadable as reason:
                skipped.add(str(reason), number)
                continue
            if data.context:
                header.folder = header.folder or fitting(data.context.cwd, Folder)
                data.branch = data.context.branch
            if line.type == "session.start":
                check_version(AGENT, data.version, NEWEST_FORMAT, skipped)
            model = data.new_model or data.selected_model or model
            if data.compaction_tokens_used:
                data.usage = _compaction_call(data.compaction_tokens_used, model)
            if line.type != "session.model_change":
                kept = {name: getattr(data, name) for name in Fields.__struct_fields__}
                yield Row(**kept, type=line.type, timestamp=line.timestamp, agent_id=line.agent_id or "")


def _compaction_call(used: CompactionUsage, model: str) -> Usage:
    return Usage(
        used.model or model,
        used.input if used.input_tokens is None else used.input_tokens,
        used.cache_read_tokens or used.cached_input,
        used.cache_write_tokens,
        used.output if used.output_tokens is None else used.output_tokens,
        interaction_type="compaction",
        duration=used.duration,
    )
