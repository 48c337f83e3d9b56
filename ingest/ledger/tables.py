"""Reads stored requests with their observations."""

from collections.abc import Iterable
from datetime import datetime
from operator import itemgetter
from typing import Any

from django.db import connection
from msgspec import Struct
from msgspec.structs import replace

from ingest.ledger.bulk import array, id_array
from ingest.ledger.held import MAX_CALL_TOKENS
from ingest.ledger.kinds import with_kind
from ingest.ledger.observed import IN_COLUMNS, Seen, is_compact, unpack, unpack_compact
from ingest.records import TOKEN_CLASSES, Billing, Observation

COUNTED, EXCLUDED = "ledger_request", "ledger_excludedrequest"

_OBSERVATION_COLUMNS = {name: name for name in IN_COLUMNS} | {
    "model": "reported_model",
    "session": "coalesce((SELECT s.key FROM ledger_agentsession s WHERE s.id = session_id), '')",
}
_time_and_model = itemgetter(IN_COLUMNS.index("occurred_at"), IN_COLUMNS.index("model"))
_READ = f"""uuid_send(id), user_id, former_user_id, session_id, place_id, tag_set_id, token_id, is_unclaimed, evidence,
    declared, observed, {" + ".join(TOKEN_CLASSES)} > {MAX_CALL_TOKENS}"""


class Header(Struct, gc=False):
    """What the ledger decides about a request, apart from its counts and its price."""

    id: bytes
    user_id: int
    former_user_id: int | None = None
    session_id: int | None = None
    place_id: int | None = None
    tag_set_id: int | None = None
    token_id: int | None = None
    is_unclaimed: bool = False
    evidence: str = Billing.UNKNOWN
    declared: str = Billing.UNKNOWN
    void_ids: tuple[int, ...] = ()
    is_held: bool = False

    @property
    def is_excluded(self) -> bool:
        return self.is_held or bool(self.void_ids)


class Stored(Struct, gc=False, eq=False):
    header: Header
    occurred_at: datetime
    reported_model: str
    is_accepted: bool  # It is too large to be real and still counts: an admin said so, or it is older than that rule.
    seen: list[Seen]  # Empty in a sum that retention left.
    declared: str
    owner_id: int  # Its owner after this write.
    is_compact: bool  # The form in which its observation is stored. See `observed.py`.


def with_ids(ids: Iterable[bytes]) -> list[Stored]:
    return _select("id = ANY(%(values)s::uuid[])", id_array(ids))


def observations_of(ids: Iterable[bytes]) -> dict[bytes, list[Observation]]:
    """What each channel saw of these requests."""
    return {row.header.id: [observation for observation, _ in row.seen] for row in with_ids(ids)}


def requests_in(session_ids: Iterable[int]) -> list[Stored]:
    return _select("session_id = ANY(%(values)s::int8[]) AND counted <> 'remainder'", array(session_ids))


def remainders_in(session_ids: Iterable[int]) -> list[Stored]:
    return _select("session_id = ANY(%(values)s::int8[]) AND counted = 'remainder'", array(session_ids))


def _select(condition: str, values: str) -> list[Stored]:
    shared = ", ".join(_OBSERVATION_COLUMNS.values())
    with connection.cursor() as cursor:
        cursor.execute(
            f"""SELECT {_READ}, NULL::int8[], false, {shared} FROM {with_kind(COUNTED)} WHERE {condition}
            UNION ALL SELECT {_READ}, void_ids, is_held, {shared} FROM {with_kind(EXCLUDED)} WHERE {condition}""",
            {"values": values},
        )
        return [_stored(row[: -len(IN_COLUMNS)], row[-len(IN_COLUMNS) :]) for row in cursor.fetchall()]


def _stored(columns: tuple[Any, ...], shared: tuple[Any, ...]) -> Stored:
    *own, observed, is_large, void_ids, is_held = columns
    occurred_at, model = _time_and_model(shared)
    header = Header(*own)
    header.void_ids, header.is_held = tuple(sorted(void_ids or ())), is_held
    compact, declared = is_compact(observed), header.declared
    seen = [unpack_compact(observed, shared)] if compact else unpack(observed)
    # Format version 1 kept a declaration on each observation, and let two of them cancel each other.
    if claims := [(origin.chunk_id, o.declared) for o, origin in seen if o.declared is not Billing.UNKNOWN]:
        declared = min(claims)[1]
        seen = list({replace(o, declared=Billing.UNKNOWN): origin for o, origin in seen}.items())
    return Stored(header, occurred_at, model, is_large and not is_held, seen, declared, header.user_id, compact)
