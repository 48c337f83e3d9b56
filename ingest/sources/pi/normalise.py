"""pi's reduced rows as requests and a session."""

from datetime import datetime

import msgspec
from msgspec.structs import replace

from ingest.records import Billing, Channel, Counted, Mark, MarkKind, Normalised, Observation
from ingest.sources import keys, providers
from ingest.sources.counts import how_counted, zeros_omitted
from ingest.sources.parts import Part
from ingest.sources.pi.reduce import AGENT
from ingest.sources.pi.rows import Cost, Message, Row, Usage
from ingest.sources.sessions import NO_TIME, Turns, count_skip, session_facts
from ingest.sources.values import client_figure

# These providers need a plan. The files do not show a plan that is used under `anthropic` or `openai`.
_PLANS = (
    "openai-codex",
    "github-copilot",
    "google-ai-ultra",
    "kimi-coding",
    "opencode-go",
    "zai",
    "qwen-token-plan",
    "xiaomi-token-plan",
)
_PURPOSES = {"compaction": "compaction", "branch_summary": "compaction", "cache_warm": "warm_up"}
MIN_RESPONSE_ID_LENGTH = 16  # Local servers hand out short ids, such as chatcmpl-7, again and again.

_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found = Normalised()
    turns = Turns(AGENT, found.marks)
    header, current = Row(), Message()
    for row in _rows(part.rows):
        if row.type == "session":
            header = header if header.id else row
        elif row.type == "model_change":
            current = Message(provider=row.provider, model=row.model_id)
        elif row.message and row.message.role == "user":
            turns.prompt(None if _is_copy(row, header) else row.timestamp)
        elif row.type == "compaction" and row.timestamp and header.id and not _is_copy(row, header):
            found.marks.append(Mark(AGENT, header.id, MarkKind.COMPACTION, row.timestamp))
        message = row.message or _implied(row, current)
        usage = message.usage
        if not usage:
            continue
        counted = how_counted(usage.input, usage.output, sum(_counts(usage)), zeros_omitted(part))
        if not counted:
            continue
        if row.timestamp is None:
            count_skip(found.skipped, NO_TIME)
            continue
        request = _observation(row, row.timestamp, message, usage, header, counted)
        if not row.repeats:
            found.observations.append(request)
        elif found.observations:
            # Version 1 stored the sum as a request. The call that ran the tool now replaces it.
            call = found.observations[-1]
            found.observations[-1] = replace(call, former_keys=call.former_keys + request.keys)
        if message.role == "assistant":
            turns.reply(found.observations[-1])
    turns.close()
    if header.id:
        facts = session_facts(
            AGENT, header.id, part, found.observations, header.timestamp, forked_from=header.parent_session
        )
        found.sessions.append(facts)
    return found


def _is_copy(row: Row, header: Row) -> bool:
    return bool(header.parent_session and header.timestamp and row.timestamp and row.timestamp < header.timestamp)


def _implied(row: Row, current: Message) -> Message:
    """A summary names no model. pi uses the session's model for it, but an extension may use any."""
    if row.model or row.from_hook:
        return Message(provider=row.provider, model=row.model, usage=row.usage)
    return Message(provider=current.provider, model=current.model, usage=row.usage)


def billing_of(provider_name: str) -> Billing:
    on_plan = provider_name.startswith(_PLANS)
    return Billing.SUBSCRIPTION if on_plan else providers.sign_in(providers.provider(provider_name))


def _counts(usage: Usage) -> tuple[int, int, int, int]:
    return usage.input or 0, usage.cache_read, usage.cache_write, usage.output or 0


def _observation(row: Row, at: datetime, message: Message, usage: Usage, header: Row, counted: Counted) -> Observation:
    counts = _counts(usage)
    if counted is Counted.PROVIDER and message.stop_reason in ("error", "aborted"):
        counted = Counted.PARTIAL
    if len(message.response_id) >= MIN_RESPONSE_ID_LENGTH:
        key = keys.response(message.response_id)
    else:
        key = keys.personal(AGENT, row.id or message.timestamp, at.timestamp(), *counts)
    provider = providers.provider(message.provider)
    long, cost = min(usage.cache_write_long, usage.cache_write), usage.cost or Cost()
    charge = client_figure(cost.total)
    return Observation(
        keys=(key,),
        channel=Channel.TRANSCRIPT,
        agent=AGENT,
        occurred_at=at,
        provider=provider,
        # A cloud's region shows only in the model that was asked for.
        model=(message.model if provider == "bedrock" else message.response_model or message.model)
        or providers.UNKNOWN,
        input=usage.input or 0,
        cache_read=usage.cache_read,
        cache_write=usage.cache_write - long,
        cache_write_long=long,
        output=usage.output or 0,
        counted=counted,
        summed=message.role == "toolResult",
        session=header.id,
        evidence=billing_of(message.provider),
        subagent=row.agent,
        purpose=_PURPOSES.get(row.kind or row.type, ""),
        duration_ms=None if message.duration_ms is None else round(message.duration_ms),
        client_usd=charge,
        client_usd_is_exact=cost.total_from_provider and charge is not None,
        copied=_is_copy(row, header),
    )
