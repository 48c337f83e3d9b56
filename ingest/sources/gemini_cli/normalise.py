"""Gemini CLI's reduced rows as requests and a session."""

import msgspec

from ingest.records import Channel, Normalised, Observation
from ingest.sources import keys, providers
from ingest.sources.counts import how_counted, zeros_omitted
from ingest.sources.gemini_cli.identity import AGENT, join
from ingest.sources.gemini_cli.reduce import Row
from ingest.sources.parts import Part
from ingest.sources.sessions import NO_TIME, Turns, count_skip, session_facts, subagent_label

_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found, rows = Normalised(), _rows(part.rows)
    header = next((row for row in rows if row.type == "header"), Row())
    is_subagent = header.kind == "subagent"
    session = (part.session if is_subagent else "") or header.session_id
    turns = Turns(AGENT, found.marks)
    for row in rows:
        is_copy = bool(row.timestamp and header.start_time and row.timestamp < header.start_time)
        tokens = row.tokens
        if row.type == "user" and not is_subagent:
            turns.prompt(None if is_copy else row.timestamp)
        if not tokens:
            continue
        counts = tokens.input or 0, tokens.cached, tokens.output or 0, tokens.thoughts
        if not (counted := how_counted(tokens.input, tokens.output, sum(counts), zeros_omitted(part))):
            continue
        if row.timestamp is None:
            count_skip(found.skipped, NO_TIME)
            continue
        by_counts = join(header.session_id, *counts)
        joins = (by_counts, keys.in_hour(AGENT, row.timestamp, *counts)) if is_copy else (by_counts,)
        request = Observation(
            keys=(keys.personal(AGENT, row.id) if row.id else f"{by_counts}:{row.timestamp.timestamp()}",),
            joins=joins if header.session_id else (),
            channel=Channel.TRANSCRIPT,
            agent=AGENT,
            occurred_at=row.timestamp,
            provider="google",
            model=row.model or providers.UNKNOWN,
            input=tokens.uncached,
            cache_read=tokens.cached,
            output=tokens.output_with_thoughts,
            counted=counted,
            session=session,
            subagent=subagent_label("", header.session_id) if is_subagent else "",
            # An uploaded sub-agent's file does not name its parent, so another record's session is preferred.
            copied=is_copy or (is_subagent and not part.session),
        )
        found.observations.append(request)
        turns.reply(request)
    turns.close()
    if session:
        found.sessions.append(session_facts(AGENT, session, part, found.observations, header.start_time))
    return found
