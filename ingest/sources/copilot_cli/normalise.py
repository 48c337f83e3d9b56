"""Copilot CLI's reduced rows as requests, a session and its running total."""

from datetime import datetime

import msgspec

from ingest.records import Billing, Channel, Counted, Mark, MarkKind, Normalised, Observation
from ingest.sources import keys, providers
from ingest.sources.copilot_cli.identity import AGENT, join
from ingest.sources.copilot_cli.reduce import PLACES, Row, Usage
from ingest.sources.copilot_cli.totals import GITHUB, drew_on_plan, running_totals
from ingest.sources.counts import how_counted, split_prompt, zeros_omitted
from ingest.sources.parts import Part
from ingest.sources.sessions import NO_TIME, Turns, count_skip, session_facts, subagent_label

_RECORD, _COMPACTION = "session.usage_record", "session.compaction_complete"
_BILLING = {True: Billing.METERED, False: Billing.SUBSCRIPTION, None: Billing.UNKNOWN}
_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found, rows = Normalised(), _rows(part.rows)
    start = next((row for row in rows if row.type == "session.start"), Row())
    session, branch = start.session_id, ""
    kinds = {row.agent_id: row.agent_name for row in rows if row.type == "subagent.started"}
    has_records = any(row.type == _RECORD for row in rows)
    on_plan = not has_records and any(map(drew_on_plan, rows))
    turns = Turns(AGENT, found.marks)
    for row in rows:
        at, usage = row.timestamp, row.usage
        if row.type in PLACES:
            branch = row.branch
            continue
        if at is None:
            if usage or row.model_metrics:
                count_skip(found.skipped, NO_TIME)
            continue
        if row.type == "user.message":
            turns.prompt(at)
        elif row.type == _COMPACTION and row.success and session and not row.agent_id:
            found.marks.append(Mark(AGENT, session, MarkKind.COMPACTION, at))
        if usage and (counted := _counted(usage, part)):
            if on_plan:
                usage.is_byok = False
            subagent = subagent_label(kinds.get(row.agent_id, ""), row.agent_id) if row.agent_id else ""
            found.observations.append(_observation(row.type, usage, counted, at, session, branch, subagent))
            if row.type == _RECORD:
                turns.reply(found.observations[-1])
    turns.close()
    if session:
        found.totals = running_totals(rows, session, None if has_records else found.observations)
        times = start.timestamp, *(total.occurred_at for total in found.totals)
        sign_ins = tuple(sorted({request.evidence for request in found.observations} - {Billing.UNKNOWN}))
        details = {"client_version": start.copilot_version, "sign_ins": sign_ins}
        found.sessions.append(session_facts(AGENT, session, part, found.observations, *times, **details))
    return found


def _classes(usage: Usage) -> tuple[int, int, int, int, int]:
    prompt = split_prompt(usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    return *prompt, 0, usage.output_tokens or 0


def _counted(usage: Usage, part: Part) -> Counted | None:
    return how_counted(usage.input_tokens, usage.output_tokens, sum(_classes(usage)), zeros_omitted(part))


def _observation(
    kind: str, usage: Usage, counted: Counted, at: datetime, session: str, branch: str, subagent: str
) -> Observation:
    """A usage record, the session store and a compaction's event can each show the same call."""
    counts, prompt, output = _classes(usage), usage.input_tokens or 0, usage.output_tokens or 0
    key = (
        keys.response_of_any_server(usage.api_call_id, prompt, output)
        if usage.api_call_id
        else keys.in_session(AGENT, session, at.timestamp(), *counts)
    )
    return Observation(
        (key,), Channel.TRANSCRIPT, AGENT, at, _provider(kind, usage), usage.model or providers.UNKNOWN, *counts,
        counted=counted,
        session=session,
        joins=(join(session, prompt, output),) if session else (),
        evidence=_BILLING[usage.is_byok],
        branch=branch,
        subagent=subagent,
        purpose="compaction" if "compaction" in usage.interaction_type else "",
        duration_ms=None if usage.duration is None else round(usage.duration),
        instrument="" if kind == _RECORD else kind,
        trust=0 if kind == _RECORD else -1,
    )  # fmt: skip


def _provider(kind: str, usage: Usage) -> str:
    if usage.is_byok:
        return providers.provider_of_endpoint(usage.provider_type, usage.model)
    if kind == _RECORD or usage.is_byok is False:
        return GITHUB
    # Only a guess, so it must be a name that gives way when another view of the call knows the provider.
    maker = providers.provider_of_model(usage.model)
    return maker if maker in providers.ASSUMED else providers.UNKNOWN
