"""Keeps the rows of a Claude Code transcript that matter for usage, and one row for each reply."""

from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import UNSET, Raw, UnsetType

from ingest.sources.batching import PART_ROWS, PartHeader, in_parts
from ingest.sources.claude_code.identity import AGENT
from ingest.sources.claude_code.iterations import billed_separately
from ingest.sources.claude_code.rows import (
    VERSION,
    Context,
    Fields,
    Message,
    Row,
    ToolResult,
    Unchecked,
    UncheckedMessage,
    UncheckedUsage,
    Usage,
)
from ingest.sources.decoding import RowReader
from ingest.sources.format_checks import CountFields, check_version
from ingest.sources.parts import Part, Skipped
from ingest.sources.values import Allowed, Branch, Folder, Id, Model, Word, fitting, pattern_of

NEWEST_MAJOR_VERSION = 2


class Nested(Fields):
    request_id: Unchecked | None = None
    requested_model: Unchecked | None = None
    message: UncheckedMessage | None = None
    type: str = ""


class Progress(Allowed, rename="camel"):
    message: Nested | str | None = None
    agent_id: str | None = None


class ForkedFrom(Allowed, rename="camel"):
    session_id: str = ""


class Line(Nested):
    """A row as Claude Code writes it. For speed, the fields that every row repeats are checked when they change."""

    subtype: str | None = None
    session_id: str | None = None
    request_session_id: str | None = None
    forked_from: ForkedFrom | None = None
    cwd: str | None = None
    version: str | None = None
    git_branch: str | None = None
    is_sidechain: bool = False
    agent_id: str | None = None
    attribution_agent: str | None = None
    is_meta: bool = False
    is_compact_summary: bool = False
    tool_use_result: ToolResult | str | list[Raw] | UnsetType | None = UNSET
    data: Progress | None = None
    api_block_index: float | None = None


_reader = RowReader(Line)
_is_id = pattern_of(Id).search
_count_fields = CountFields(AGENT, "message.usage", Usage, "thinking_tokens web_fetch_requests")


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    return _parts((line for _, line in _reader.rows(_count_fields.checked(lines, skipped), skipped)), skipped)


def reduce_file(path: Path, skipped: Skipped) -> Iterator[Part]:
    _count_fields.check_end_of(path, skipped)
    return _parts(_reader.file_rows(path, skipped), skipped)


def _parts(lines: Iterable[Line], skipped: Skipped) -> Iterator[Part]:
    header = PartHeader(AGENT, VERSION)
    rows = _kept(lines, skipped, header)
    return in_parts(rows, header, _slot, lambda before, after: after.type == "assistant")


def _slot(row: Row) -> Hashable | None:
    if row.context:
        return row.context.session_id, row.context.request_session_id
    if row.type == "api-request-route":
        return row.type, row.provider, row.credential
    is_prompt = row.type == "user" and not row.own_note and not row.tool_use_result
    return row.type if is_prompt or row.type == "cost-state" else None


def _kept(lines: Iterable[Line], skipped: Skipped, header: PartHeader) -> Iterator[Row]:
    held: list[Row] = []  # The latest reply and the rows after it. A later row may still replace the reply.
    reply: Row | None = None
    routes: set[tuple[str, str]] = set()
    context: tuple[object, ...] = ()
    last_at = None
    hidden_parent = False  # A file that opens with a compaction is a fork. Only a copied reply names its parent.
    call: Nested
    for line in lines:
        kind, call, agent_id = line.type, line, line.agent_id
        last_at = line.timestamp or last_at
        if not header.folder and line.cwd:
            header.folder = fitting(line.cwd, Folder)
        if kind == "progress" and line.data and isinstance(line.data.message, Nested):
            call, agent_id = line.data.message, line.data.agent_id or agent_id
            kind = "assistant" if call.type == "assistant" else kind
        if kind == "assistant":
            message = call.message
            if message is None or message.model == "<synthetic>":
                continue
            if (usage := message.usage) is None:
                if not message.id:
                    continue
                usage = message.usage = UncheckedUsage()  # The call happened, and its counts are unknown.
            # Releases that number a reply's blocks write `stop_details` whenever the stream ended properly.
            cut = line.api_block_index is not None and looks_cut(message)
            if reply and _merge_into(reply, call, message, usage):
                reply.cut = cut
                continue
            yield from _checked(held)
            asked = call.requested_model if call.requested_model != message.model else None
            reply = Row(call.timestamp, call.request_id, asked, message, call.cost_usd, call.duration_ms)
            reply.cut, held = cut, [reply]
            made_by = line.request_session_id or (line.forked_from.session_id if line.forked_from else None)
            in_subagent = line.is_sidechain or call is not line
            now = (
                line.session_id,
                made_by,
                line.version,
                line.git_branch,
                in_subagent,
                agent_id,
                line.attribution_agent,
            )
            if now != context:
                context = now
                check_version(AGENT, line.version, NEWEST_MAJOR_VERSION, skipped)
                hidden_parent &= made_by in (None, line.session_id)
                yield Row(type="context", context=_context(*now))
        elif kind == "api-request-route":
            if (line.provider, line.credential) not in routes and len(routes) < 20:  # A repeat adds nothing.
                routes.add((line.provider, line.credential))
                held.append(Row(type=kind, provider=line.provider, credential=line.credential))
        elif kind == "cost-state":
            session = fitting(line.session_id or "", Id)
            totals = None if hidden_parent else line.model_usage  # They include the unknown parent's usage.
            held.append(Row(last_at, type=kind, session_id=session, start_time=line.start_time, model_usage=totals))
        elif row := _other_row(line):
            held.append(row)
            if not context and row.subtype == "compact_boundary":
                hidden_parent = True
        if len(held) > PART_ROWS:
            yield from _checked(held)
            held, reply = [], None
    yield from _checked(held)


def _checked(rows: list[Row]) -> list[Row]:
    """Only the first of the held rows can be a reply. Values that are implied are left out, to save time later."""
    if rows and (message := (reply := rows[0]).message) and (usage := message.usage):
        if message.id and not _is_id(message.id):
            message.id = None
        if reply.request_id and not _is_id(reply.request_id):
            reply.request_id = None
        (
            message.model,
            reply.requested_model,
            message.stop_reason,
            usage.service_tier,
            usage.speed,
            usage.inference_geo,
        ) = _checked_words(
            message.model,
            reply.requested_model,
            message.stop_reason,
            usage.service_tier,
            usage.speed,
            usage.inference_geo,
        )
        if usage.iterations:
            usage.iterations = billed_separately(usage.iterations)
        if usage.cache_creation and usage.cache_creation_input_tokens is not None:
            usage.cache_creation.ephemeral_5m_input_tokens = 0
    return rows


@lru_cache(maxsize=64)
def _checked_words(model: str, asked: str | None, *words: str | None) -> tuple[Any, ...]:
    kept = (None if word == "standard" else fitting(word or "", Word) or None for word in words)
    return fitting(model, Model), fitting(asked or "", Model) or None, *kept


def looks_cut(message: Message) -> bool:
    """When a stream breaks, Claude Code closes the reply itself as `end_turn`, without the server's `stop_details`."""
    return message.stop_details is UNSET and message.stop_reason == "end_turn"


def _merge_into(reply: Row, call: Nested, message: Message, usage: Usage) -> bool:
    """Update the reply if this is a later row of it. Returns whether it was."""
    earlier = reply.message
    if not earlier or not (before := earlier.usage) or earlier.id != message.id or reply.request_id != call.request_id:
        return False
    has_fallen = (usage.output_tokens or 0) < (before.output_tokens or 0)
    if not (
        message.id
        and before.input_tokens == usage.input_tokens
        and before.cache_read_input_tokens == usage.cache_read_input_tokens
        and before.cache_creation_input_tokens == usage.cache_creation_input_tokens
        and (not has_fallen if message.stop_reason else not earlier.stop_reason)
        and (usage.iterations or not before.iterations)
    ):
        return False
    if has_fallen:  # Until the reply ends, each count is a lower bound, so the highest is kept.
        usage.output_tokens = before.output_tokens
    reply.message, reply.timestamp = message, call.timestamp or reply.timestamp
    return True


def _other_row(line: Line) -> Row | None:
    """A web search's count, a prompt, a compaction, or the note that follows a broken stream."""
    result = line.tool_use_result
    if result is not UNSET:
        return (
            Row(type="user", tool_use_result=result) if isinstance(result, ToolResult) and result.search_count else None
        )
    if line.type == "user" and line.own_note:
        return Row(type="user", own_note=True)
    if line.is_sidechain:
        return None
    if line.type == "user" and not line.is_meta and not line.is_compact_summary:
        return Row(line.timestamp, type="user")
    if line.type == "system" and line.subtype == "compact_boundary":
        return Row(line.timestamp, type="system", subtype=line.subtype, session_id=fitting(line.session_id or "", Id))
    return None


def _context(
    session: str | None,
    made_by: str | None,
    version: str | None,
    branch: str | None,
    is_sidechain: bool,
    agent_id: str | None,
    agent_kind: str | None,
) -> Context:
    return Context(
        fitting(session or "", Id),
        fitting(made_by or "", Id),
        fitting(version or "", Word),
        fitting(branch or "", Branch),
        is_sidechain,
        fitting(agent_id or "", Id),
        fitting(agent_kind or "", Word),
    )
