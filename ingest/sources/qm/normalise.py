"""QM's rows as requests. QM runs four harnesses, and no column says which one wrote a row."""

from datetime import datetime

import msgspec

from ingest.records import Channel, Counted, Normalised, Observation, SessionFacts
from ingest.sources import keys, providers
from ingest.sources.parts import Part
from ingest.sources.qm.reduce import NAME, Request, Usage
from ingest.sources.values import client_figure, from_epoch_ms

_decode_rows = msgspec.json.Decoder(list[Request]).decode


def normalise(part: Part) -> Normalised:
    rows = _decode_rows(part.rows)
    turns_with_steps = {(row.session_id, row.turn_seq) for row in rows if (row.step or 0) > 0}
    requests = [_request(row, (row.session_id, row.turn_seq) in turns_with_steps) for row in rows]
    times: dict[str, list[datetime]] = {}
    for request in requests:
        times.setdefault(request.session, []).append(request.occurred_at)
    return Normalised(requests, [SessionFacts(NAME, key, min(at), max(at)) for key, at in times.items() if key])


def _request(row: Request, turn_has_steps: bool) -> Observation:
    usage = row.usage or Usage()
    given, output, read, writes = usage.input or 0, usage.output or 0, usage.cache_read or 0, usage.cache_write or 0
    # Codex counts the cache inside input. OpenCode counts reasoning only in the total.
    prompt = given if usage.total_tokens == given + output else given + read + writes
    output = max(output, (usage.total_tokens or 0) - prompt)
    route, slash, _ = (row.transport_model or "").partition("/")  # Only OpenCode names the provider.
    # Claude and Codex write one row for a whole turn, at step 0. pi and OpenCode write one for each call.
    may_be_turn = not (row.step or slash or turn_has_steps)
    by_claude = may_be_turn and "claude" in row.model.lower()
    if usage.input is None or usage.output is None:
        counted = Counted.INCOMPLETE if prompt or output else Counted.MISSING
    else:  # From Claude, QM has only the output count at the start of each reply.
        counted = Counted.PARTIAL if by_claude else Counted.PROVIDER
    return Observation(
        keys=(keys.in_session(NAME, row.session_id, row.id),),
        channel=Channel.API,
        instrument=NAME,
        agent=NAME,
        occurred_at=from_epoch_ms(row.created_at),
        provider=providers.provider_of_endpoint(route, row.model) if slash else providers.provider_of_model(row.model),
        model=row.model or providers.UNKNOWN,
        input=max(prompt - read - writes, 0),
        cache_read=read,
        cache_write=writes,
        output=output,
        counted=counted,
        session=row.session_id,
        client_usd=client_figure(usage.cost_usd),
        summed=by_claude or (may_be_turn and prompt == given and not usage.cost_usd),  # Codex's cost is always 0.
    )
