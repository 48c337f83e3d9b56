"""Amp's reduced rows as requests and a session."""

from datetime import datetime

import msgspec

from ingest.records import Channel, Normalised, Observation
from ingest.sources import keys, providers
from ingest.sources.amp.reduce import AGENT, Row, Usage
from ingest.sources.counts import how_counted
from ingest.sources.parts import Part
from ingest.sources.sessions import NO_TIME, Turns, count_skip, session_facts

_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found, rows = Normalised(), _rows(part.rows)
    thread = next((row for row in rows if row.thread_id), Row())
    turns = Turns(AGENT, found.marks)
    latest = None  # A reply in an older thread has no time of its own, and takes its prompt's.
    for row in rows:
        latest = (row.usage.timestamp if row.usage else row.timestamp) or latest
        if not row.usage:
            turns.prompt(None if row.thread_id or _is_copy(row.timestamp, thread) else row.timestamp)
        elif latest is None:
            count_skip(found.skipped, NO_TIME)
        elif request := _observation(row.message_id, row.usage, latest, thread):
            found.observations.append(request)
            turns.reply(request)
    turns.close()
    if thread.thread_id:
        version = thread.client_version
        facts = session_facts(
            AGENT, thread.thread_id, part, found.observations, thread.timestamp, client_version=version
        )
        found.sessions.append(facts)
    return found


def _is_copy(at: datetime | None, thread: Row) -> bool:
    return bool(at and thread.timestamp and at < thread.timestamp)


def _observation(message_id: int, usage: Usage, at: datetime, thread: Row) -> Observation | None:
    prompt = usage.input_tokens or 0, usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    output = usage.output_tokens or 0
    if not (counted := how_counted(usage.input_tokens, usage.output_tokens, sum(prompt) + output)):
        return None
    in_thread = (keys.in_session(AGENT, thread.thread_id, message_id),) if thread.thread_id else ()
    as_copied = keys.personal(AGENT, message_id, at.timestamp(), *prompt, output)  # A fork's copy keeps all of these.
    return Observation(
        (*in_thread, as_copied), Channel.TRANSCRIPT, AGENT, at,
        providers.provider_of_model(usage.model), usage.model or providers.UNKNOWN, *prompt, 0, output,
        counted=counted,
        session=thread.thread_id,
        branch=thread.branch,
        copied=_is_copy(at, thread),
    )  # fmt: skip
