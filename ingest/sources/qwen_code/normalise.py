"""Qwen Code's reduced rows as requests and a session."""

from datetime import datetime

import msgspec

from ingest.records import Channel, Counted, Mark, MarkKind, Normalised, Observation
from ingest.sources import keys, providers
from ingest.sources.counts import how_counted, split_prompt
from ingest.sources.parts import Part
from ingest.sources.qwen_code import identity
from ingest.sources.qwen_code.identity import AGENT
from ingest.sources.qwen_code.reduce import Event, Row
from ingest.sources.sessions import NO_TIME, Turns, count_skip, session_facts

_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found, rows = Normalised(), _rows(part.rows)
    turns = Turns(AGENT, found.marks)
    for row in rows:
        event = row.system_payload.ui_event if row.system_payload else None
        own_time = None if row.forked_from else row.timestamp
        if row.type == "user":
            turns.prompt(own_time)
        elif row.subtype == "chat_compression" and own_time and row.session_id:
            found.marks.append(Mark(AGENT, row.session_id, MarkKind.COMPACTION, own_time))
        elif event and row.timestamp is None:
            count_skip(found.skipped, NO_TIME)
        elif event and row.timestamp and (request := _observation(row, row.timestamp, event)):
            found.observations.append(request)
            if not request.subagent:
                turns.reply(request)
    turns.close()
    if session := next((row.session_id for row in reversed(rows) if row.session_id), ""):
        parent = next((row.forked_from.session_id for row in rows if row.forked_from), "")
        version = next((row.version for row in reversed(rows) if row.version), "")
        facts = session_facts(AGENT, session, part, found.observations, client_version=version, forked_from=parent)
        found.sessions.append(facts)
    return found


def _observation(row: Row, at: datetime, event: Event) -> Observation | None:
    prompt, visible = event.input_token_count or 0, event.output_token_count or 0
    output = identity.output_of(prompt, visible, event.thoughts_token_count, event.total_token_count)
    uncached, read, _ = split_prompt(prompt, event.cached_content_token_count, 0)
    if not (counted := how_counted(event.input_token_count, event.output_token_count, uncached + read + output)):
        return None
    by_line = keys.personal(AGENT, row.uuid, at.timestamp())  # A fork's copy keeps both.
    return Observation(
        keys=(identity.key(event.response_id, prompt, output) if event.response_id else by_line,),
        channel=Channel.TRANSCRIPT,
        agent=AGENT,
        occurred_at=at,
        provider=identity.provider_of(event.auth_type, event.model),
        model=event.model or providers.UNKNOWN,
        input=uncached,
        cache_read=read,
        output=output,
        counted=identity.counted_of(event.auth_type, event.model) if counted is Counted.PROVIDER else counted,
        session=row.forked_from.session_id if row.forked_from else row.session_id,
        evidence=identity.billing_of(event.auth_type),
        branch=row.git_branch,
        subagent=event.subagent_name,
        duration_ms=None if event.duration_ms is None else round(event.duration_ms),
        copied=row.forked_from is not None,
    )
