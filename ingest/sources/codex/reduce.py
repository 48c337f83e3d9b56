"""Keeps the rows of a Codex rollout that matter for usage."""

from collections.abc import Hashable, Iterable, Iterator
from datetime import datetime, timedelta

from msgspec import Raw

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.codex.identity import AGENT
from ingest.sources.codex.rows import VERSION, Fields, RateLimits, Row, RunningUsage, Thread, Usage
from ingest.sources.decoding import RowReader
from ingest.sources.format_checks import CountFields, check_version
from ingest.sources.parts import Part, Skipped
from ingest.sources.remotes import host_and_path
from ingest.sources.values import Allowed, Branch, Folder, Id, Time, Word, fitting

# A fork copies its parent's rows all at once, with new times. The first longer pause marks the end of the copy.
COPY_PAUSE = timedelta(seconds=2)
NEWEST_MAJOR_VERSION = 0
TURN_ENDS = ("task_complete", "turn_complete", "turn_aborted")
TURN_STARTS = ("task_started", "turn_started")


class Git(Allowed):
    branch: Branch | None = None
    repository_url: str | None = None


class Spawn(Allowed):
    parent_thread_id: Id | None = None
    agent_role: Word | None = None


class Subagent(Allowed):
    thread_spawn: Spawn | None = None


class StartedBy(Allowed):
    subagent: Subagent | str | None = None


class Action(Allowed):
    type: str = ""


class Payload(Fields):
    type: str | None = None
    id: str | None = None
    session_id: str | None = None
    forked_from_id: Id | None = None
    parent_thread_id: Id | None = None
    cli_version: Word | None = None
    model_provider: Word | None = None
    creator_account_id: str | None = None
    history_base: Raw = Raw()
    cwd: str | None = None
    git: Git | None = None
    source: StartedBy | str | None = None
    action: Action | str | None = None


class Line(Allowed):
    timestamp: Time | None = None
    type: str = ""
    payload: Payload | None = None


_reader = RowReader(Line)
_record_fields = CountFields(AGENT, "payload.usage", Usage, "total_tokens")
_count_fields = CountFields(AGENT, "payload.info.last_token_usage", Usage, "total_tokens")


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    header = PartHeader(AGENT, VERSION)
    lines = _record_fields.checked(_count_fields.checked(lines, skipped), skipped)
    return in_parts(_kept(lines, skipped, header), header, _slot, lambda before, _: before.info is not None)


def _slot(row: Row) -> Hashable | None:
    if row.thread:
        return row.type, row.thread.id
    return row.type if row.type in ("turn_context", "thread_settings_applied", "has_records", *TURN_STARTS) else None


def _kept(lines: Iterable[bytes], skipped: Skipped, header: PartHeader) -> Iterator[Row]:
    rollout = _Rollout(header)
    for _, line in _reader.rows(lines, skipped):
        if line.payload:
            rollout.note_time(line.timestamp)
            kind = line.payload.type if line.type in ("event_msg", "response_item") else line.type
            if kind == "token_usage_record" and not rollout.has_records:
                rollout.has_records = True
                yield Row(type="has_records")
            if kind and (row := rollout.row(kind, line.payload)):
                row.type, row.timestamp = kind, line.timestamp
                if row.thread:
                    check_version(AGENT, row.thread.cli_version, NEWEST_MAJOR_VERSION, skipped)
                row.inherited |= rollout.copying
                yield row


class _Rollout:
    def __init__(self, header: PartHeader) -> None:
        self.header = header
        self.threads: list[str] = []  # The file's own, then those whose history it copies.
        self.copying = False
        self.has_records = False
        self.starts_from_parent = False
        self.latest: datetime | None = None
        self.total: RunningUsage | None = None
        self.limits: RateLimits | None = None

    def note_time(self, at: datetime | None) -> None:
        if at and self.latest and at - self.latest > COPY_PAUSE:
            self.copying = False
        if at and (self.latest is None or at > self.latest):
            self.latest = at

    def row(self, kind: str, payload: Payload) -> Row | None:
        if kind == "token_count":
            return self._count(payload)
        if kind == "token_usage_record":
            self.copying &= payload.thread_id != self.threads[0] if self.threads else False
            return Row(payload.model, None, payload.thread_id, payload.response_id, usage=payload.usage or Usage())
        if kind == "session_meta":
            return self._meta(payload)
        if kind == "turn_context" or kind in TURN_STARTS:
            return Row(payload.model, payload.turn_id)
        if kind == "thread_settings_applied":
            return Row(thread_settings=payload.thread_settings)
        if kind == "compacted":
            return Row(compaction_response_id=payload.compaction_response_id)
        if kind == "web_search_call":  # Opening a page or looking within one has no fee.
            return None if isinstance(payload.action, Action) and payload.action.type != "search" else Row()
        return Row() if kind in TURN_ENDS else None

    def _count(self, payload: Payload) -> Row | None:
        info, limits = payload.info, payload.rate_limits
        if limits and not (limits.primary or limits.secondary or limits.plan_type):
            limits = None
        if info and info.total_token_usage and info.total_token_usage == self.total:  # A repeat.
            info = None
        if not info and limits == self.limits:
            return None
        row = Row(info=info, rate_limits=limits)
        self.limits = limits
        if info:
            self.total = info.total_token_usage
            # A fork's first count may repeat its parent's last one.
            row.inherited, self.starts_from_parent = self.starts_from_parent, False
        return row

    def _meta(self, payload: Payload) -> Row | None:
        thread_id = fitting(payload.id or "", Id)
        if thread_id in self.threads or len(self.threads) >= 50:
            return None
        self.threads.append(thread_id)
        if len(self.threads) > 1:
            self.copying = True
            return Row(thread=Thread(thread_id))
        started_by = payload.source.subagent if isinstance(payload.source, StartedBy) else None
        spawn = (started_by.thread_spawn if isinstance(started_by, Subagent) else None) or Spawn()
        git = payload.git or Git()
        self.header.folder = fitting(payload.cwd or "", Folder)
        self.header.remote = host_and_path(git.repository_url or "")
        thread = Thread(
            id=thread_id,
            session_id=fitting(payload.session_id or "", Id),
            forked_from_id=payload.forked_from_id or "",
            parent_thread_id=payload.parent_thread_id or spawn.parent_thread_id or "",
            agent_role=spawn.agent_role or (fitting(started_by, Word) if isinstance(started_by, str) else ""),
            cli_version=payload.cli_version or "",
            model_provider=payload.model_provider or "",
            branch=git.branch or "",
            has_account=bool(payload.creator_account_id),
        )
        self.copying = bool(thread.forked_from_id or thread.parent_thread_id)
        self.starts_from_parent = len(payload.history_base) > len(b"null")
        return Row(thread=thread)
