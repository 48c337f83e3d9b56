"""Keeps sessions' running totals, and the ledger rows for the remainders that no request explains."""

from collections import defaultdict
from datetime import UTC, datetime

from django.db import connection
from django.db.models import Sum
from msgspec import msgpack

from ingest.ledger import tables
from ingest.ledger.delivery import Delivery
from ingest.ledger.models import AgentSession, Request, RunningTotal
from ingest.ledger.observed import NO_ORIGIN, pack, request_id
from ingest.ledger.remainders import remainders
from ingest.ledger.sessions import Session, Sessions, decode_facts, with_evidence
from ingest.ledger.valuation import Valuer
from ingest.records import TOKEN_CLASSES, Channel, Counted, Observation, SessionTotal

AgentKey = tuple[str, str]
NO_TIME = datetime.min.replace(tzinfo=UTC)

_decode_total = msgpack.Decoder(SessionTotal).decode

# The bytes break a tie in tokens, so that the order of arrival never decides.
UPSERT = """
INSERT INTO ledger_runningtotal AS t (session_id, key, tokens, total, chunk_id)
SELECT * FROM unnest(%s::int8[], %s::text[], %s::int8[], %s::bytea[], %s::int8[])
ON CONFLICT (session_id, key) DO UPDATE
SET tokens = excluded.tokens, total = excluded.total, chunk_id = excluded.chunk_id
WHERE (excluded.tokens, excluded.total) >= (t.tokens, t.total)
RETURNING session_id
"""
WITH_TOTALS = """
WITH touched AS (SELECT id, agent, key FROM ledger_agentsession WHERE id = ANY(%(touched)s::int8[] || %(new)s::int8[]))
SELECT agent, key FROM (
    SELECT s.id, s.agent, s.key FROM touched JOIN ledger_agentsession s USING (key, agent)
    UNION
    SELECT s.id, s.agent, s.key FROM touched JOIN ledger_agentsession s
        ON s.forked_from = touched.key AND s.forked_from <> '' AND s.agent = touched.agent
    WHERE touched.id = ANY(%(new)s::int8[])
) s WHERE id = ANY(%(new)s::int8[]) OR EXISTS (SELECT FROM ledger_runningtotal WHERE session_id = s.id)
"""


def save_totals(deliveries: list[Delivery], sessions: Sessions) -> set[int]:
    """Returns the sessions whose totals may have changed."""
    changed: set[int] = set()
    if replayed := [delivery.origin.piece_id for delivery in deliveries if delivery.replaces is not None]:
        old = RunningTotal.objects.filter(chunk_id__in=replayed)
        changed.update(old.values_list("session_id", flat=True))
        old.delete()
    largest: dict[tuple[int, str], tuple[int, bytes, int]] = {}
    for delivery in deliveries:
        for total in delivery.content.totals:
            name = (sessions[delivery.user_id, total.agent, total.session].id, total.key)
            row = (total.tokens, msgpack.encode(total), delivery.origin.piece_id)
            largest[name] = max(row, largest.get(name, row))
    if largest:
        with connection.cursor() as cursor:
            cursor.execute(UPSERT, [list(c) for c in zip(*((*k, *v) for k, v in largest.items()), strict=True)])
            changed.update(session_id for (session_id,) in cursor.fetchall())
    return changed


def refresh_remainders(touched: set[int], with_new_totals: set[int], valuer: Valuer) -> None:
    """Derive the remainders of these sessions again, and of the forks that start from the new totals."""
    if not touched and not with_new_totals:
        return
    with connection.cursor() as cursor:
        cursor.execute(WITH_TOTALS, {"touched": list(touched), "new": list(with_new_totals)})
        names: set[AgentKey] = set(cursor.fetchall())
    if not names:
        return
    # An agent's session id is global: its first sender owns the totals, and everyone's requests explain them.
    copies = _sessions_named(names)
    owners = {(s.agent, s.key): s for s in reversed(copies)}
    erased = {(s.agent, s.key) for s in copies if not s.facts}  # Their requests no longer name them.
    parents = _sessions_named({(s.agent, s.forked_from) for s in owners.values() if s.forked_from})
    firsts = {(s.agent, s.key): s.pk for s in reversed([*copies, *parents])}
    totals: dict[int | None, list[SessionTotal]] = defaultdict(list)
    for total in RunningTotal.objects.filter(session_id__in=firsts.values()).order_by("key"):
        totals[total.session_id].append(_decode_total(total.total))
    itemised = _itemised(copies)

    stale = {row.id: row for row in tables.remainders_in(owner.pk for owner in owners.values())}
    rows = []
    for name, owner in owners.items():
        if name in erased:
            continue
        session = Session(owner.pk, owner.place_id, decode_facts(owner.facts))
        inherited = totals[firsts.get((owner.agent, owner.forked_from))]
        for remainder in remainders(session.facts, totals[owner.pk], itemised[name], inherited):
            pk, observed = request_id(owner.user_id, remainder.keys[0]), pack([(remainder, NO_ORIGIN)])
            remainder = with_evidence(remainder, session)
            where = (pk, owner.user_id, owner.pk, owner.place_id)
            if stale.get(pk) == (*where, remainder.evidence, observed):
                del stale[pk]
            else:
                rows.append(tables.request_row(*where, remainder, valuer.value(owner.user_id, remainder), observed))
    if stale or rows:
        tables.replace_requests(list(stale), rows)


def _sessions_named(names: set[AgentKey]) -> list[AgentSession]:
    sessions = AgentSession.objects.filter(key__in={key for _, key in names}).order_by("pk")
    return [session for session in sessions if (session.agent, session.key) in names]


def _itemised(sessions: list[AgentSession]) -> dict[AgentKey, list[Observation]]:
    names = {session.pk: (session.agent, session.key) for session in sessions}
    counts = (*TOKEN_CLASSES, "web_searches")
    requests = Request.objects.filter(session_id__in=names).exclude(counted=Counted.REMAINDER)
    groups = ("session_id", "provider", "reported_model")
    sums = requests.values_list(*groups).annotate(*map(Sum, counts)).order_by(*groups)
    itemised = defaultdict(list)
    for session_id, provider, model, *tokens, searches in sums:
        agent, _ = name = names[session_id]
        request = Observation((), Channel.TRANSCRIPT, agent, NO_TIME, provider, model, *tokens, web_searches=searches)  # type: ignore[misc]
        itemised[name].append(request)
    return itemised
