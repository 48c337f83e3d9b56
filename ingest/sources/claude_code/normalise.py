"""Claude Code's reduced rows as requests, sessions and running totals."""

from collections import defaultdict
from datetime import datetime

from msgspec.structs import replace

from ingest.records import (
    Billing,
    Channel,
    Counted,
    Mark,
    MarkKind,
    Normalised,
    Observation,
    SessionFacts,
    SessionTotal,
)
from ingest.sources import providers
from ingest.sources.claude_code.billers import Routes, terms
from ingest.sources.claude_code.identity import AGENT
from ingest.sources.claude_code.iterations import answering_model, other_calls
from ingest.sources.claude_code.reduce import looks_cut
from ingest.sources.claude_code.request_keys import RequestKeys
from ingest.sources.claude_code.rows import Context, Counts, Iteration, Message, ModelTotal, Row, Usage, decode_stored
from ingest.sources.counts import how_counted, zeros_omitted
from ingest.sources.parts import Part
from ingest.sources.sessions import NO_TIME, Turns, count_skip, span, subagent_label
from ingest.sources.values import MAX_SEARCHES, client_figure, from_epoch_ms

_TRANSCRIPT, _FINAL, _PARTIAL, _UNDECLARED = Channel.TRANSCRIPT, Counted.PROVIDER, Counted.PARTIAL, Billing.UNKNOWN
_MISSING = Counted.MISSING


def normalise(part: Part) -> Normalised:
    rows = decode_stored(part.rows)
    transcript = _Transcript(RequestKeys(rows), zeros_omitted(part))
    for row in rows:
        if row.message:
            if row.message.usage:
                transcript.reply(row, row.message, row.message.usage)
        elif row.context:
            transcript.enter(row.context)
        elif row.type == "user":
            transcript.user(row)
        elif row.type == "api-request-route":
            transcript.routes.add(row.provider, row.credential)
        elif row.type == "cost-state":
            transcript.cost_state(row)
        elif row.subtype == "compact_boundary" and row.timestamp:
            transcript.compactions.append((row.session_id, row.timestamp))
    return transcript.finish(part)


class _Transcript:
    def __init__(self, keys: RequestKeys, zeros_omitted: bool) -> None:
        self.keys, self.zeros_omitted = keys, zeros_omitted
        self.found = Normalised()
        self.routes = Routes()
        self.turns = Turns(AGENT, self.found.marks)
        self.compactions: list[tuple[str, datetime]] = []
        self.context = Context()
        self.session = ""  # The session that made the calls. In a fork's copied rows, that is its parent.
        self.subagent = ""
        self.versions: dict[str, str] = {}
        self.forked_from: dict[str, str] = {}
        self.last: tuple[int, Message] | None = None  # The latest reply, and its place among the observations.

    def enter(self, context: Context) -> None:
        session = context.request_session_id or context.session_id
        if self.session and session != self.session and session == context.session_id and not context.is_sidechain:
            self.forked_from.setdefault(session, self.session)
        self.context, self.session = context, session
        self.subagent = subagent_label(context.attribution_agent, context.agent_id) if context.is_sidechain else ""
        self.versions[session] = context.version

    def reply(self, row: Row, message: Message, usage: Usage) -> None:
        self.last = None
        uncached, read, short, long, output = _classes(usage)
        tokens = uncached + read + short + long + output
        counted = how_counted(usage.input_tokens, usage.output_tokens, tokens, self.zeros_omitted)
        if counted is None:  # A failed call, or a copy that a fork has emptied.
            return
        if counted is _MISSING and not (row.request_id or message.stop_reason):  # Nothing shows that a call ended.
            return
        if row.timestamp is None:
            count_skip(self.found.skipped, NO_TIME)
            return
        if counted is _FINAL and (row.cut or not message.stop_reason):
            counted = _PARTIAL
        context, session = self.context, self.session
        keys, joins, former_keys = self.keys.of(row, message, context, session, (uncached, read, short + long))
        served = answering_model(usage.iterations) or message.model if usage.iterations else message.model
        provider, model, evidence, tier, speed, geo = terms(
            message, served, usage, row.requested_model, self.routes.cloud
        )
        searches = usage.server_tool_use.web_search_requests if usage.server_tool_use else 0
        # Arguments are by position, because keywords would double the time of the busiest line of a backfill.
        request = Observation(
            keys, _TRANSCRIPT, AGENT, row.timestamp, provider, model, uncached, read, short, long, output, counted,
            session, joins, _UNDECLARED, evidence, self.routes.billing, context.git_branch, self.subagent, "",
            tier, speed, geo, searches,
        )  # fmt: skip
        if session != context.session_id or row.cost_usd or row.duration_ms or row.cut or former_keys:
            request = replace(
                request,
                duration_ms=None if row.duration_ms is None else round(row.duration_ms),
                client_usd=client_figure(row.cost_usd),
                copied=session != context.session_id,
                cut=row.cut and counted is _PARTIAL,
                former_keys=former_keys,
            )
        self.last = len(self.found.observations), message
        self.found.observations.append(request)
        if usage.iterations:
            self.found.observations += [_other_call(request, *call) for call in other_calls(usage.iterations)]
        if not context.is_sidechain:
            self.turns.reply(request)
            if self.compactions:  # Only the copied reply after it shows that a compaction was copied.
                self._mark_compactions(session if request.copied else "")

    def user(self, row: Row) -> None:
        if not row.tool_use_result and not row.own_note:
            self.turns.prompt(row.timestamp)
            self.keys.prompt()
            self.last = None
        elif self.last:
            place, message = self.last
            request = self.found.observations[place]
            if row.tool_use_result:  # The search's own call has no row, and its telemetry has no count of searches.
                searches = min(request.web_searches + row.tool_use_result.search_count, MAX_SEARCHES)
                self.found.observations[place] = replace(request, web_searches=searches)
            elif looks_cut(message) and request.counted is _FINAL:  # This is Claude Code's note about the break.
                self.found.observations[place] = replace(request, counted=_PARTIAL, cut=True)

    def cost_state(self, row: Row) -> None:
        session = row.session_id or self.context.session_id
        at = row.timestamp or (from_epoch_ms(row.start_time) if row.start_time else None)
        if session and at and row.model_usage:
            if self.session and self.session != session:
                self.forked_from.setdefault(session, self.session)
            by_model = tuple(sorted((model, _total_counts(total)) for model, total in row.model_usage.items()))
            # Each reading has its own key, because a fork's total starts from the one that its parent had then.
            key = f"cost-state:{sum(sum(counts) for _, counts in by_model)}"
            provider = self.routes.cloud or providers.UNKNOWN
            self.found.totals.append(SessionTotal(AGENT, session, key, Channel.TRANSCRIPT, at, provider, by_model))
            self.versions.setdefault(session, self.context.version)
        self.routes.process_ended()

    def _mark_compactions(self, made_by: str) -> None:
        for session, at in self.compactions:
            if made_by or session:
                self.found.marks.append(Mark(AGENT, made_by or session, MarkKind.COMPACTION, at))
        self.compactions.clear()

    def finish(self, part: Part) -> Normalised:
        self.turns.close()
        self._mark_compactions("")
        by_session = defaultdict[str, list[Observation]](list)
        for request in self.found.observations:
            by_session[request.session].append(request)
        for session, version in self.versions.items():
            if not session:
                continue
            first_at, last_at = span(by_session[session])
            is_own = session == self.context.session_id or not self.context.session_id
            facts = SessionFacts(
                AGENT, session, first_at, last_at, part.folder,
                # A fork may be in another folder than its parent, so the parent's own file decides its folder.
                folder_at=first_at if is_own else None,
                remote=part.remote,
                client_version=version,
                forked_from=self.forked_from.get(session, ""),
                sign_ins=tuple(sorted(self.routes.sign_ins)) if is_own else (),
            )  # fmt: skip
            self.found.sessions.append(facts)
        return self.found


def _other_call(reply: Observation, name: str, purpose: str, step: Iteration) -> Observation:
    uncached, read, short, long, output = _classes(step)
    has_own_model = bool(step.model) and step.model != reply.model
    return replace(
        reply,
        keys=tuple(f"{key}:{name}" for key in reply.keys),
        former_keys=tuple(f"{key}:{name}" for key in reply.former_keys),
        joins=(), model=step.model or reply.model,
        input=uncached, cache_read=read, cache_write=short, cache_write_long=long, output=output,
        counted=Counted.PROVIDER, cut=False, purpose=purpose, speed="" if has_own_model else reply.speed,
        web_searches=0, duration_ms=None, client_usd=None,
    )  # fmt: skip


def _classes(counts: Counts) -> tuple[int, int, int, int, int]:
    split, writes = counts.cache_creation, counts.cache_creation_input_tokens
    if writes is None:
        writes = split.ephemeral_5m_input_tokens + split.ephemeral_1h_input_tokens if split else 0
    long = min(split.ephemeral_1h_input_tokens, writes) if split else 0
    return counts.input_tokens or 0, counts.cache_read_input_tokens or 0, writes - long, long, counts.output_tokens or 0


def _total_counts(total: ModelTotal) -> tuple[int, ...]:
    long = min(total.cache_creation_ephemeral1h_input_tokens, total.cache_creation_input_tokens)
    short = total.cache_creation_input_tokens - long
    return (
        total.input_tokens,
        total.cache_read_input_tokens,
        short,
        long,
        total.output_tokens,
        total.web_search_requests,
    )
