"""Goose's reduced rows as requests, a session and its running total."""

from datetime import UTC, datetime

import msgspec

from ingest.records import Billing, Channel, Normalised, Observation, SessionTotal
from ingest.sources import keys, providers
from ingest.sources.counts import how_counted, split_prompt
from ingest.sources.goose.reduce import AGENT, Call, Row, Session
from ingest.sources.parts import Part
from ingest.sources.sessions import NO_TIME, count_skip, session_facts, subagent_label
from ingest.sources.values import client_figure, from_epoch_ms

_PLANS = ("chatgpt_codex", "github_copilot")
_PROVIDERS = {"chatgpt_codex": "openai", "gcp_vertex_ai": "vertex"}
# These providers run another agent, whose own transcripts hold the same calls under other ids.
_OTHER_AGENTS = ("claude-code", "claude-acp", "codex", "codex-acp", "gemini-cli")
_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found, rows = Normalised(), _rows(part.rows)
    own = next((row.session for row in rows if row.session), Session())
    if own.provider_name in _OTHER_AGENTS:
        count_skip(found.skipped, "counted from the files of the agent that Goose ran")
        return found
    for call in (row.call for row in rows if row.call):
        if call.created_timestamp is None:
            count_skip(found.skipped, NO_TIME)
        elif request := _observation(call, from_epoch_ms(call.created_timestamp * 1000), own):
            found.observations.append(request)
    times = _in_utc(own.created_at), _in_utc(own.updated_at)
    facts = session_facts(AGENT, own.id, part, found.observations, *times, parent=own.parent_session_id)
    if own.id and facts.last_at and (total := _total(own, facts.last_at)).tokens:
        found.totals.append(total)
    if own.id and (found.observations or found.totals):
        found.sessions.append(facts)
    return found


def _in_utc(time: datetime | None) -> datetime | None:
    return time and time.replace(tzinfo=time.tzinfo or UTC)


def _provider(own: Session, model: str) -> tuple[str, Billing]:
    name = _PROVIDERS.get(own.provider_name, own.provider_name.replace("_", "-"))
    provider = providers.provider_of_endpoint(name, model)
    return provider, Billing.SUBSCRIPTION if own.provider_name in _PLANS else providers.sign_in(provider)


def _observation(call: Call, at: datetime, own: Session) -> Observation | None:
    prompt = split_prompt(call.input_tokens, call.cache_read_tokens, call.cache_write_tokens)
    output = call.output_tokens or 0
    if not (counted := how_counted(call.input_tokens, call.output_tokens, sum(prompt) + output)):
        return None
    model = call.model or own.model or providers.UNKNOWN
    provider, evidence = _provider(own, model)
    cost = client_figure(call.cost)
    key = keys.personal(AGENT, own.id, call.id, at.timestamp())
    return Observation(
        (key,), Channel.TRANSCRIPT, AGENT, at, provider, model, *prompt, 0, output,
        counted=counted,
        session=own.id,
        evidence=evidence,
        subagent=subagent_label("", own.id) if own.parent_session_id else "",
        purpose="compaction" if call.is_compaction else "",
        client_usd=cost,
        client_usd_is_exact=call.cost_source == "provider_reported" and cost is not None,
    )  # fmt: skip


def _total(own: Session, at: datetime) -> SessionTotal:
    prompt = split_prompt(
        own.accumulated_input_tokens, own.accumulated_cache_read_tokens, own.accumulated_cache_write_tokens
    )
    provider, evidence = _provider(own, own.model)
    by_model = ((own.model or providers.UNKNOWN, (*prompt, 0, own.accumulated_output_tokens, 0)),)
    return SessionTotal(AGENT, own.id, "accumulated", Channel.TRANSCRIPT, at, provider, by_model, evidence=evidence)
