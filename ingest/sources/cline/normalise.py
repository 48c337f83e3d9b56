"""Cline's reduced rows as requests and a session."""

from datetime import datetime

import msgspec

from ingest.records import Billing, Channel, Counted, Normalised, Observation
from ingest.sources import keys, providers
from ingest.sources.cline.reduce import AGENT, Message, Metrics, ModelInfo, Row, Session
from ingest.sources.counts import how_counted, split_prompt
from ingest.sources.parts import Part
from ingest.sources.sessions import NO_TIME, Turns, count_skip, session_facts, subagent_label
from ingest.sources.values import client_figure, from_epoch_ms

_PLANS = ("openai-codex",)
_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found, rows = Normalised(), _rows(part.rows)
    own = next((row.session for row in rows if row.session), Session())
    turns = Turns(AGENT, found.marks)
    for message in (row.message for row in rows if row.message):
        at = None if message.ts is None else from_epoch_ms(message.ts)
        if message.role == "user":
            turns.prompt(None if own.origin.subagent or _is_copy(at, own) else at)
        elif at is None:
            count_skip(found.skipped, NO_TIME)
        elif message.metrics and (request := _observation(message, message.metrics, at, own)):
            found.observations.append(request)
            turns.reply(request)
    turns.close()
    if session := own.origin.parent_thread_id or own.id:
        details = {"client_version": own.origin.version, "forked_from": own.fork.forked_from_session_id}
        found.sessions.append(session_facts(AGENT, session, part, found.observations, **details))
    return found


def _is_copy(at: datetime | None, own: Session) -> bool:
    return bool(at and own.fork.forked_at and at < own.fork.forked_at)


def _observation(message: Message, metrics: Metrics, at: datetime, own: Session) -> Observation | None:
    uncached, read, write = split_prompt(metrics.input_tokens, metrics.cache_read_tokens, metrics.cache_write_tokens)
    output = metrics.output_tokens or 0
    if not (counted := how_counted(metrics.input_tokens, metrics.output_tokens, uncached + read + write + output)):
        return None
    model = message.model_info or ModelInfo()
    provider = _provider(model)
    return Observation(
        keys=(keys.personal(AGENT, message.id, at.timestamp()),),  # Cline's own id, which a fork's copy keeps.
        channel=Channel.TRANSCRIPT,
        agent=AGENT,
        occurred_at=at,
        provider=provider,
        model=model.id or providers.UNKNOWN,
        input=uncached,
        cache_read=read,
        cache_write=write,
        output=output,
        counted=Counted.INCOMPLETE if counted is Counted.PROVIDER else counted,  # Cline stores no reasoning tokens.
        session=own.origin.parent_thread_id or own.id,
        evidence=Billing.SUBSCRIPTION if model.provider in _PLANS else providers.sign_in(provider),
        branch=own.branch,
        subagent=subagent_label("", own.origin.subagent) if own.origin.subagent else "",
        client_usd=client_figure(metrics.cost),
        copied=_is_copy(at, own),
    )


def _provider(model: ModelInfo) -> str:
    if model.provider == "openai-compatible":
        return providers.provider_of_endpoint(model.provider, model.id)
    return providers.provider(model.provider.removesuffix("-native"))
