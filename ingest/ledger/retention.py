"""Drops old request detail. Sums take the requests' place, so every rollup and report stays as it was.

A dropped request's keys then point at its sum, so that sending it again counts nothing twice.
"""

import time
from collections import defaultdict
from datetime import date, datetime, tzinfo
from functools import partial
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet

from ingest.ledger import tables
from ingest.ledger.bulk import id_array
from ingest.ledger.count_joins import count_links
from ingest.ledger.jobs import STEP_REQUESTS
from ingest.ledger.linked import LinkedRequests
from ingest.ledger.lock import write_for
from ingest.ledger.models import Request
from ingest.ledger.rollups import AMOUNTS, QUARTER
from ingest.ledger.valuation import Valuer
from ingest.records import Counted

_KEPT = "user_id, former_user_id, place_id, tag_set_id, kind_id, session_id, branch, token_id, is_unclaimed"
_SUMMED = (*AMOUNTS, "client_usd", "web_searches")
SUM_UP = f"""
WITH dropped AS (
    DELETE FROM ledger_request WHERE id = ANY(%s::uuid[]) RETURNING *
), sums AS (
    SELECT gen_random_uuid() AS id, array_agg(uuid_send(id)) AS ids, min(occurred_at) AS occurred_at, {_KEPT},
        {", ".join(f"sum({name}) AS {name}" for name in _SUMMED)}, max(subagent) AS subagent
    FROM dropped GROUP BY {QUARTER}, {_KEPT}, subagent = ''
), added AS (
    INSERT INTO ledger_request (id, occurred_at, {_KEPT}, {", ".join(_SUMMED)}, summed, subagent, observed)
    SELECT id, occurred_at, {_KEPT}, {", ".join(_SUMMED)}, true, subagent, '' FROM sums
)
SELECT uuid_send(id), ids FROM sums
"""


def kept_since(months: int, now: datetime, zone: tzinfo) -> datetime:
    """The current month and this many whole months before it keep their detail."""
    today = now.astimezone(zone)
    year, month = divmod(today.year * 12 + today.month - 1 - months, 12)
    return datetime.combine(date(year, month + 1, 1), datetime.min.time(), zone)


def drop_detail(before: datetime, seconds: float | None = None) -> bool:
    """Work for about so long at most. Returns whether it ran out of time."""
    started = time.monotonic()
    old = Request.objects.filter(occurred_at__lt=before).exclude(observed=b"").exclude(kind__counted=Counted.REMAINDER)
    left = old
    while rows := list(left.order_by("occurred_at").values_list("user_id", "pk", "occurred_at")[:STEP_REQUESTS]):
        by_person = defaultdict[int, list[UUID]](list)
        for user_id, pk, _ in rows:
            by_person[user_id].append(pk)
        for user_id, ids in by_person.items():
            write_for({user_id}, partial(_sum_up, old.filter(user_id=user_id, pk__in=ids)))
        left = old.filter(occurred_at__gte=rows[-1][2])
        if seconds is not None and time.monotonic() - started > seconds:
            return True
    return False


def _sum_up(requests: QuerySet[Request]) -> None:
    ids = [pk.bytes for pk in requests.values_list("pk", flat=True)]
    linked = LinkedRequests(Valuer.current())
    linked.load(set(), rows := tables.with_ids(ids))
    with connection.cursor() as cursor:
        # The trigger then notes no change, so the findings of those days stay too.
        cursor.execute("SET LOCAL spendweb.dropping_detail = 'on'")
        cursor.execute(SUM_UP, [id_array(ids)])
        sums = cursor.fetchall()
        cursor.execute("SET LOCAL spendweb.dropping_detail = 'off'")
    summed_in = {dropped: pk for pk, all_dropped in sums for dropped in all_dropped}
    linked.relink(ids, {(hashed, summed_in[pk]) for hashed, pk in linked.links_to(ids) | count_links(rows)})
