"""Codex's reduced rows as requests, a session and plan limits."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from ingest.records import Billing, Channel, Counted, Mark, MarkKind, Normalised, Observation, WindowReading
from ingest.sources import keys, providers
from ingest.sources.codex.identity import AGENT, join, tier
from ingest.sources.codex.reduce import TURN_ENDS, TURN_STARTS
from ingest.sources.codex.rows import Info, RateLimits, Row, RunningUsage, Thread, Usage
from ingest.sources.counts import how_counted, zeros_omitted
from ingest.sources.parts import Part
from ingest.sources.sessions import NO_TIME, Turns, count_skip, session_facts, subagent_label
from ingest.sources.values import MAX_SEARCHES, from_epoch_ms

UUID_LENGTH = 36  # Early releases number their turns from 1, which identifies nothing.
_rows = msgspec.json.Decoder(list[Row]).decode


@dataclass
class _Call:
    """One request, from its `token_usage_record`, its `token_count` or both."""

    usage: Usage
    at: datetime
    model: str
    endpoint: str
    tier: str
    thread: str
    keys: list[str]
    searches: int
    copied: bool
    recorded: bool = False
    counted: bool = False
    on_plan: bool = False
    purpose: str = ""


def normalise(part: Part) -> Normalised:
    rows = _rows(part.rows)
    rollout = _Rollout([row.thread for row in rows if row.thread], zeros_omitted(part))
    for row in rows:
        if row.timestamp:
            rollout.read(row, row.timestamp)
        elif row.usage or row.info:
            count_skip(rollout.found.skipped, NO_TIME)
        elif row.type == "has_records":
            rollout.has_records = True
    return rollout.finish(part)


class _Rollout:
    def __init__(self, threads: list[Thread], zeros_omitted: bool) -> None:
        self.zeros_omitted = zeros_omitted
        self.found = Normalised()
        own = self.own = threads[0] if threads else Thread()
        self.ancestors = sorted({own.forked_from_id, own.parent_thread_id, *(t.id for t in threads)} - {"", own.id})
        self.session = own.session_id or own.parent_thread_id or own.id
        self.calls: list[_Call] = []
        self.turn_times: list[tuple[datetime, datetime | None, int]] = []  # Start, end, and the calls before it.
        self.model, self.endpoint, self.tier, self.turn_id = "", own.model_provider or "openai", "", ""
        self.searches = 0
        self.has_records = False
        self.plans: set[str] = set()  # Holds "" when there are plan limits but no plan name.
        self.windows: dict[int, WindowReading] = {}

    def read(self, row: Row, at: datetime) -> None:
        if row.usage:
            self._record(row, row.usage, at)
        elif row.type == "token_count":
            self._count(row, at)
        elif row.type == "web_search_call":
            self.searches += 1
        elif row.thread_settings:
            settings = row.thread_settings
            self.model, self.tier = settings.model or self.model, tier(settings.service_tier)
            self.endpoint = settings.model_provider_id or self.endpoint
        elif row.type == "compacted":
            self._compacted(row, at)
        elif row.type in TURN_ENDS and self.turn_times:
            self.turn_times[-1] = (self.turn_times[-1][0], at, self.turn_times[-1][2])
        elif row.type == "turn_context" or row.type in TURN_STARTS:
            self.model, self.turn_id = row.model or self.model, row.turn_id or self.turn_id
            if row.type in TURN_STARTS:
                self.turn_times.append((at, None, len(self.calls)))

    def _new_call(self, usage: Usage, at: datetime, *, copied: bool) -> _Call:
        searches, self.searches = min(self.searches, MAX_SEARCHES), 0
        self.calls.append(_Call(usage, at, self.model, self.endpoint, self.tier, self.own.id, [], searches, copied))
        return self.calls[-1]

    def _record(self, row: Row, usage: Usage, at: datetime) -> None:
        last = self.calls[-1] if self.calls else None
        call = (
            last if last and not last.recorded and _same(last.usage, usage) else self._new_call(usage, at, copied=False)
        )
        call.usage, call.recorded = usage, True
        call.model, call.thread = row.model or call.model, row.thread_id or call.thread
        call.copied = call.thread != self.own.id
        call.keys.append(
            keys.response(row.response_id) if row.response_id else f"{_join(call.thread, usage)}:{at.timestamp()}"
        )

    def _count(self, row: Row, at: datetime) -> None:
        limits, usage = row.rate_limits, row.info.last_token_usage if row.info else None
        if limits:
            self._limits(limits, at, stale=row.inherited)
        if not row.info or not usage or not self._counted(usage):
            return
        call = self.calls[-1] if self.calls else None
        if not call or call.counted or not _same(call.usage, usage):
            if self.has_records:  # Every call has a record, so this count is a repeat or precedes its record.
                return
            call = self._new_call(usage, at, copied=row.inherited)
        call.counted, call.on_plan = True, bool(limits and limits.primary)
        call.keys += self._count_keys(row.info, usage, copied=call.copied)

    def _counted(self, usage: Usage) -> Counted | None:
        return how_counted(usage.input_tokens, usage.output_tokens, usage.prompt + usage.output, self.zeros_omitted)

    def _count_keys(self, info: Info, usage: Usage, *, copied: bool) -> list[str]:
        """A `token_count` has no id, so its key is its numbers and its thread. A copy may be from any ancestor."""
        total = info.total_token_usage or RunningUsage()
        numbers = (
            total.input_tokens,
            total.cached_input_tokens,
            total.output_tokens,
            usage.prompt,
            usage.output,
        )
        threads = [self.own.id, *(self.ancestors if copied else ())]
        names = [keys.in_session(AGENT, thread, "count", *numbers) for thread in threads if thread]
        if len(self.turn_id) == UUID_LENGTH:  # A copy keeps its turn's id, however long the copying took.
            names.append(keys.personal(AGENT, self.turn_id, *numbers))
        return names or [keys.personal(AGENT, *numbers)]

    def _limits(self, limits: RateLimits, at: datetime, *, stale: bool) -> None:
        self.plans.add((limits.plan_type or "").lower())
        if stale or limits.limit_id not in (None, "codex"):  # Some models have windows of their own.
            return
        for window in (limits.primary, limits.secondary):
            if window and window.window_minutes:
                minutes = round(window.window_minutes)
                resets_at = from_epoch_ms(window.resets_at * 1000) if window.resets_at else None
                if window.resets_in_seconds is not None and not resets_at and at.year < 5000:
                    resets_at = at + timedelta(seconds=window.resets_in_seconds)
                self.windows[minutes] = WindowReading(AGENT, minutes, window.used_percent, resets_at, at)

    def _compacted(self, row: Row, at: datetime) -> None:
        if self.calls and keys.response(row.compaction_response_id or "") in self.calls[-1].keys:
            self.calls[-1].purpose = "compaction"
        if not row.inherited and self.session and self.session == self.own.id:
            self.found.marks.append(Mark(AGENT, self.session, MarkKind.COMPACTION, at))

    def finish(self, part: Part) -> Normalised:
        own, found = self.own, self.found
        is_top = self.session == own.id
        # An enterprise plan's tokens may be metered, so it is no evidence. Codex shows `business` as Enterprise.
        may_be_metered = any(
            plan.startswith(("ent", "edu", "business")) or "usage_based" in plan for plan in self.plans
        )
        sign_in = Billing.SUBSCRIPTION if (own.has_account or self.plans) and not may_be_metered else Billing.UNKNOWN
        subagent = "" if is_top and not own.agent_role else subagent_label(own.agent_role, own.id)
        found.observations = [self._observation(call, sign_in, subagent) for call in self.calls]
        found.windows = list(self.windows.values())
        if is_top:
            self._mark_turns()
        if self.session:
            details = {"client_version": own.cli_version, "forked_from": own.forked_from_id if is_top else ""}
            found.sessions.append(session_facts(AGENT, self.session, part, found.observations, **details))
        return found

    def _mark_turns(self) -> None:
        turns, requests = Turns(AGENT, self.found.marks), self.found.observations
        ends = [first for _, _, first in self.turn_times[1:]] + [len(requests)]
        for (started_at, ended_at, first), end in zip(self.turn_times, ends, strict=False):
            if end > first and not requests[end - 1].copied:
                turns.prompt(started_at)
                turns.reply(requests[end - 1])
                turns.close(ended_at)

    def _observation(self, call: _Call, sign_in: Billing, subagent: str) -> Observation:
        usage = call.usage
        prompt = usage.cached_input_tokens if usage.input_tokens is None else usage.prompt
        read = min(usage.cached_input_tokens, prompt)
        writes = min(usage.cache_write_input_tokens, prompt - read)
        # Telemetry names the thread that made the call. For a copied count, that may be any ancestor.
        threads = [call.thread, *(self.ancestors if call.copied and not call.recorded else ())]
        provider = providers.provider_of_endpoint(call.endpoint, call.model)
        # Codex stays signed in to ChatGPT while it calls another provider, but the plan does not cover that call.
        billing = sign_in if call.on_plan or provider == "openai" else providers.sign_in(provider)
        return Observation(
            keys=tuple(sorted(call.keys)),
            joins=tuple(_join(thread, usage) for thread in threads),
            channel=Channel.TRANSCRIPT,
            agent=AGENT,
            occurred_at=call.at,
            provider=provider,
            model=call.model or providers.UNKNOWN,
            input=prompt - read - writes,
            cache_read=read,
            cache_write=writes,
            output=usage.output,
            counted=self._counted(usage) or Counted.PROVIDER,
            session=self.session,
            evidence=billing if call.on_plan else providers.sign_in(provider),
            file_evidence=billing,
            branch=self.own.branch,
            subagent=subagent,
            purpose=call.purpose,
            tier=call.tier,
            web_searches=call.searches,
            copied=call.copied,
        )


def _same(a: Usage, b: Usage) -> bool:
    return (a.prompt, a.cached_input_tokens, a.output) == (
        b.prompt,
        b.cached_input_tokens,
        b.output,
    )


def _join(thread: str, usage: Usage) -> str:
    return join(thread, usage.prompt, usage.cached_input_tokens, usage.output, usage.reasoning_output_tokens)
