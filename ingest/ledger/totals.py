"""Keeps sessions' running totals, and the ledger rows for the remainders that no request explains."""

from collections import defaultdict
from collections.abc import Iterable

from django.db import connection
from msgspec import msgpack
from msgspec.structs import replace

from ingest.ledger import tables
from ingest.ledger.kinds import with_kind
from ingest.ledger.lock import also_lock
from ingest.ledger.models import RunningTotal
from ingest.ledger.observed import Origin
from ingest.ledger.parsed import ParsedChunk
from ingest.ledger.remainders import cut_offs, model_family, quarter_of, remainders
from ingest.ledger.rollups import QUARTER
from ingest.ledger.sessions import Session, Sessions, evidence_of
from ingest.ledger.storing import Draft, RowWriter, new_ids
from ingest.ledger.tables import Header, Stored
from ingest.ledger.tag_sets import tag_set_ids
from ingest.ledger.valuation import Valuer
from ingest.records import TOKEN_CLASSES, Billing, Channel, Observation, SessionTotal
from ingest.sources.keys import is_personal_session

Senders = dict[tuple[int, int], tuple[int, int | None]]  # By session and quarter hour, a chunk and an access token.

_decode_total = msgpack.Decoder(SessionTotal).decode

STORED = """
SELECT session_id, key, total FROM ledger_runningtotal JOIN unnest(%s::int8[], %s::text[]) n (session_id, key)
USING (session_id, key)
"""
UPSERT = """
INSERT INTO ledger_runningtotal AS t (session_id, key, tokens, total, chunk_id, token_id)
SELECT * FROM unnest(%s::int8[], %s::text[], %s::int8[], %s::bytea[], %s::int8[], %s::int4[])
ON CONFLICT (session_id, key) DO UPDATE
SET tokens = excluded.tokens, total = excluded.total, chunk_id = excluded.chunk_id
"""
WITH_TOTALS = """
WITH touched AS (SELECT id, agent, key FROM ledger_agentsession WHERE id = ANY(%(touched)s::int8[] || %(new)s::int8[]))
SELECT id, agent, key, forked_from FROM (
    SELECT s.id, s.agent, s.key, s.forked_from FROM touched JOIN ledger_agentsession s USING (key, agent)
    UNION
    SELECT s.id, s.agent, s.key, s.forked_from FROM touched JOIN ledger_agentsession s
        ON s.forked_from = touched.key AND s.forked_from <> '' AND s.agent = touched.agent
    WHERE touched.id = ANY(%(new)s::int8[])
) s WHERE id = ANY(%(new)s::int8[]) OR EXISTS (SELECT FROM ledger_runningtotal WHERE session_id = s.id)
"""
_COUNTS = (*TOKEN_CLASSES, "web_searches")
_OF_SESSIONS = f"""SELECT session_id, occurred_at, provider, reported_model, subagent, purpose, {", ".join(_COUNTS)}
    FROM {{}} WHERE session_id = ANY(%(sessions)s::int8[]) AND counted <> 'remainder'"""
# Voided and held requests explain a total too, or they would come back as its remainder.
ITEMISED = f"""
SELECT session_id, min(occurred_at), provider, reported_model, max(subagent), max(purpose),
    {", ".join(f"sum({name})::bigint" for name in _COUNTS)}
FROM ({" UNION ALL ".join(_OF_SESSIONS.format(with_kind(table)) for table in (tables.COUNTED, tables.EXCLUDED))}) r
GROUP BY session_id, provider, reported_model, subagent = '', purpose = '', {QUARTER},
    width_bucket(occurred_at, %(cut_offs)s::timestamptz[])
"""


def save_totals(chunks: list[ParsedChunk], sessions: Sessions) -> set[int]:
    """Keep each counter's largest reading in each quarter of an hour. Returns the sessions whose totals changed."""
    changed: set[int] = set()
    if recounted := [chunk.chunk_id for chunk in chunks if chunk.replaces is not None]:
        old = RunningTotal.objects.filter(chunk_id__in=recounted)
        changed.update(old.values_list("session_id", flat=True))
        old.delete()
    readings = [
        ((session.id, f"{total.key}@{quarter_of(total.occurred_at)}"), total, chunk)
        for chunk in chunks
        for total in chunk.totals
        if not (session := sessions[chunk.user_id, total.agent, total.session]).is_erased
    ]
    if not readings:
        return changed
    with connection.cursor() as cursor:
        cursor.execute(STORED, [list(column) for column in zip(*{name for name, _, _ in readings}, strict=True)])
        stored = {(session_id, key): _decode_total(total) for session_id, key, total in cursor.fetchall()}
        kept: dict[tuple[int, str], tuple[SessionTotal, ParsedChunk]] = {}
        for name, total, chunk in readings:
            earlier = kept[name][0] if name in kept else stored.get(name, total)
            if total.tokens >= earlier.tokens:
                kept[name] = _larger(earlier, total), chunk
        rows = [(*name, t.tokens, msgpack.encode(t), c.chunk_id, c.token_id) for name, (t, c) in kept.items()]
        if rows:
            cursor.execute(UPSERT, [list(column) for column in zip(*rows, strict=True)])
    return changed | {name[0] for name, (total, _) in kept.items() if stored.get(name) != total}


def _larger(earlier: SessionTotal, later: SessionTotal) -> SessionTotal:
    """The first declaration and tags hold. Bytes break a tie, so that the order of arrival decides nothing else."""
    declared = later.declared if earlier.declared is Billing.UNKNOWN else earlier.declared
    both = (replace(total, declared=declared, tags=earlier.tags or later.tags) for total in (earlier, later))
    return max(both, key=lambda total: (total.tokens, total.occurred_at, msgpack.encode(total)))


def refresh_remainders(touched: set[int], with_new_totals: set[int], valuer: Valuer, locked: set[int]) -> None:
    """Derive the remainders of these sessions again, and of the forks that start from the new totals."""
    if not touched and not with_new_totals:
        return
    with connection.cursor() as cursor:
        cursor.execute(WITH_TOTALS, {"touched": list(touched), "new": list(with_new_totals)})
        found = cursor.fetchall()
    sessions = Sessions()
    sessions.load((agent, name) for _, agent, key, parent in found for name in (key, parent) if name)
    by_id = {session.id: session for session in sessions.values()}
    # An agent's session id is global: its first sender owns the totals, and everyone's requests explain them.
    groups = {copies[0].id: copies for pk, *_ in found if pk in by_id and (copies := _copies(by_id[pk], sessions))}
    groups = {pk: copies for pk, copies in groups.items() if not any(copy.is_erased for copy in copies)}
    if not groups:
        return
    if people := {by_id[pk].user_id for pk in groups} - locked:
        also_lock(people)
        locked |= people

    parents = {pk: _copies(by_id[pk], sessions, by_id[pk].facts.forked_from)[:1] for pk in groups}
    totals = defaultdict[int, list[SessionTotal]](list)
    wanted = [*groups, *(parent.id for copies in parents.values() for parent in copies)]
    stored = RunningTotal.objects.filter(session__in=wanted).order_by("pk")
    senders: Senders = {}
    for pk, packed, chunk_id, token_id in stored.values_list("session", "total", "chunk_id", "token_id"):
        totals[pk].append(total := _decode_total(packed))
        senders[pk, quarter_of(total.occurred_at)] = chunk_id, token_id
    itemised = _itemised([copy.id for copies in groups.values() for copy in copies], (totals[pk] for pk in groups))
    left = [
        (by_id[pk], remainder)
        for pk, copies in groups.items()
        for remainder in remainders(
            by_id[pk].facts,
            totals[pk],
            [request for copy in copies for request in itemised[copy.id]],
            [total for parent in parents[pk] for total in totals[parent.id]],
        )
    ]
    _replace_remainders(left, tables.remainders_in(groups), senders, valuer)


def _copies(session: Session, sessions: Sessions, key: str | None = None) -> list[Session]:
    """Everyone's copies of the session, or of the same agent's session with that key."""
    name = (session.facts.agent, session.facts.key if key is None else key)
    copies = sessions.copies.get(name, [])
    return [copy for copy in copies if copy.user_id == session.user_id] if is_personal_session(*name) else copies


def _itemised(session_ids: list[int], totals: Iterable[list[SessionTotal]]) -> dict[int, list[Observation]]:
    """Each session's requests, summed so that no sum lies on both sides of a cut-off."""
    itemised = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(
            ITEMISED, {"sessions": session_ids, "cut_offs": sorted({at for t in totals for at in cut_offs(t)})}
        )
        for session_id, at, provider, model, subagent, purpose, *tokens, searches in cursor.fetchall():
            request = Observation((), Channel.TRANSCRIPT, "", at, provider, model, *tokens)
            itemised[session_id].append(replace(request, subagent=subagent, purpose=purpose, web_searches=searches))
    return itemised


def _replace_remainders(
    left: list[tuple[Session, Observation]], rows: list[Stored], senders: Senders, valuer: Valuer
) -> None:
    """A remainder keeps the id, voids and first declaration of the one for the same quarter hour and model."""
    by_place = {(r.header.session_id, quarter_of(r.occurred_at), model_family(r.reported_model)): r for r in rows}
    stale = {row.header.id: row.header for row in rows}
    ids, tag_sets = new_ids(), tag_set_ids({remainder.tags for _, remainder in left if remainder.tags})
    changed = []
    for session, remainder in left:
        row = by_place.get((session.id, quarter_of(remainder.occurred_at), model_family(remainder.model)))
        chunk_id, token_id = senders[session.id, quarter_of(remainder.occurred_at)]
        before = row.header if row else Header(next(ids), session.user_id, token_id=token_id)
        header = replace(
            before,
            user_id=session.user_id,
            session_id=session.id,
            place_id=before.place_id if before.former_user_id and before.place_id else session.place_id,
            tag_set_id=before.tag_set_id or tag_sets.get(remainder.tags),
            is_unclaimed=session.is_unclaimed,
            evidence=evidence_of(remainder, session),
            declared=remainder.declared if before.declared == Billing.UNKNOWN else before.declared,
        )
        seen = [(replace(remainder, declared=Billing.UNKNOWN, tags=()), row.seen[0][1] if row else Origin(chunk_id, 0))]
        if row and (row.header, row.seen) == (header, seen):
            del stale[header.id]
        else:
            changed.append(Draft(header, remainder, seen))
    writer = RowWriter(valuer)
    writer.replace(list(stale.values()), list(map(writer.pack, changed)))
