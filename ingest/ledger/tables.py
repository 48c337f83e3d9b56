"""Set-based reads and writes of requests. The ORM is five times slower at these."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from typing import Any

from django.db import connection
from msgspec import Struct
from msgspec.structs import replace
from psycopg import Copy
from psycopg.types.string import BytesBinaryDumper

from ingest.ledger.held import MAX_CALL_TOKENS
from ingest.ledger.observed import Seen, unpack
from ingest.ledger.valuation import Valuer
from ingest.records import TOKEN_CLASSES, Billing, Counted, Observation

COUNTED, EXCLUDED = "ledger_request", "ledger_excludedrequest"

# A UUID travels as its 16 bytes, which binary COPY accepts and which saves building an object for each.
COLUMNS = {
    "id": "bytea",
    "occurred_at": "timestamptz",
    **dict.fromkeys(("user_id", "former_user_id", "session_id", "place_id", "tag_set_id"), "int8"),
    **dict.fromkeys(("card_id", "requests", "duration_ms", *TOKEN_CLASSES), "int8"),
    **dict.fromkeys(("token_id", "web_searches"), "int4"),
    **dict.fromkeys(("cost_usd", "list_value_usd", "client_usd"), "numeric"),
    **dict.fromkeys(("client_usd_is_exact", "no_plan_sign_in", "is_unclaimed", "summed", "media"), "bool"),
    **dict.fromkeys(("model", "col", "priced_by", "reason", "billing", "billing_basis"), "text"),
    **dict.fromkeys(("agent", "provider", "reported_model", "tier", "speed", "geo", "counted"), "text"),
    **dict.fromkeys(("evidence", "declared", "branch", "subagent", "purpose"), "text"),
    "observed": "bytea",
}
_READ = f"""uuid_send(id), user_id, former_user_id, session_id, place_id, tag_set_id, token_id, is_unclaimed, evidence,
    declared, occurred_at, reported_model, observed, {" + ".join(TOKEN_CLASSES)} > {MAX_CALL_TOKENS}"""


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


class Draft(Struct, gc=False):
    header: Header
    request: Observation
    observed: bytes


def new_ids() -> Iterator[bytes]:
    """Ids that rise with time, so that new rows share index pages."""
    start = (time.time_ns() // 10**6).to_bytes(6) + os.urandom(6)
    return (start + number.to_bytes(4) for number in count())


def array(values: Iterable[object]) -> str:
    """An array literal of numbers or hex ids, which is far quicker than adapting each element."""
    return "{" + ",".join(map(str, values)) + "}"


def id_array(ids: Iterable[bytes]) -> str:
    return array(pk.hex() for pk in ids)


def with_ids(ids: Iterable[bytes]) -> list[Stored]:
    return _select("id = ANY(%(values)s::uuid[])", id_array(ids))


def requests_in(session_ids: Iterable[int]) -> list[Stored]:
    return _select("session_id = ANY(%(values)s::int8[]) AND counted <> 'remainder'", array(session_ids))


def remainders_in(session_ids: Iterable[int]) -> list[Stored]:
    return _select("session_id = ANY(%(values)s::int8[]) AND counted = 'remainder'", array(session_ids))


def _select(condition: str, values: str) -> list[Stored]:
    with connection.cursor() as cursor:
        cursor.execute(
            f"""SELECT {_READ}, NULL::int8[], false FROM {COUNTED} WHERE {condition}
            UNION ALL SELECT {_READ}, void_ids, is_held FROM {EXCLUDED} WHERE {condition}""",
            {"values": values},
        )
        return [_stored(*row) for row in cursor.fetchall()]


def _stored(*columns: Any) -> Stored:
    *own, occurred_at, model, observed, is_large, void_ids, is_held = columns
    header = Header(*own)
    header.void_ids, header.is_held = tuple(sorted(void_ids or ())), is_held
    seen, declared = unpack(observed), header.declared
    # Format version 1 kept a declaration on each observation, and let two of them cancel each other.
    if claims := [(origin.chunk_id, o.declared) for o, origin in seen if o.declared is not Billing.UNKNOWN]:
        declared = min(claims)[1]
        seen = list({replace(o, declared=Billing.UNKNOWN): origin for o, origin in seen}.items())
    return Stored(header, occurred_at, model, is_large and not is_held, seen, declared, header.user_id)


def replace_requests(old: Sequence[Header], new: Sequence[Draft], valuer: Valuer) -> None:
    """Delete the old rows and add the new ones."""
    for table, is_excluded in ((COUNTED, False), (EXCLUDED, True)):
        if ids := [header.id for header in old if header.is_excluded == is_excluded]:
            with connection.cursor() as cursor:
                cursor.execute(f"DELETE FROM {table} WHERE id = ANY(%s::uuid[])", [id_array(ids)])
    if counted := [draft for draft in new if not draft.header.is_excluded]:
        with copying(COUNTED, COLUMNS) as copy:
            copy.set_types(list(COLUMNS.values()))
            for draft in counted:  # Postgres stores one row while Python prices the next.
                copy.write_row(_row(draft, valuer))
    if len(counted) < len(new):
        with copying(EXCLUDED, [*COLUMNS, "void_ids", "is_held"]) as copy:
            copy.set_types([*COLUMNS.values(), "int8[]", "bool"])
            for draft in new:
                if draft.header.is_excluded:
                    copy.write_row((*_row(draft, valuer), list(draft.header.void_ids), draft.header.is_held))


def update_observed(observed: dict[bytes, bytes]) -> None:
    """For changes that move no figure."""
    with connection.cursor() as cursor:
        for table in (COUNTED, EXCLUDED):
            cursor.execute(
                f"""UPDATE {table} r SET observed = n.observed FROM unnest(%s::uuid[], %s::bytea[]) n (id, observed)
                WHERE r.id = n.id""",
                [id_array(observed), list(observed.values())],
            )


def _row(draft: Draft, valuer: Valuer) -> tuple[Any, ...]:
    """In the order of COLUMNS."""
    h, r = draft.header, draft.request
    v = valuer.value(h.former_user_id or h.user_id, r, h.evidence, h.declared)
    return (
        h.id, r.occurred_at,
        h.user_id, h.former_user_id, h.session_id, h.place_id, h.tag_set_id,
        v.card_id, 0 if r.counted is Counted.REMAINDER else r.requests, r.duration_ms,
        r.input, r.cache_read, r.cache_write, r.cache_write_long, r.output,
        h.token_id, r.web_searches,
        v.cost_usd, v.list_value_usd, r.client_usd,
        r.client_usd_is_exact, r.no_plan_sign_in, h.is_unclaimed, r.summed, r.media,
        v.model, v.column, v.priced_by, v.reason, v.billing, v.billing_basis,
        r.agent, v.provider, r.model, r.tier, r.speed, r.geo, r.counted,
        h.evidence, h.declared, r.branch, r.subagent, r.purpose, draft.observed,
    )  # fmt: skip


@contextmanager
def copying(table: str, columns: Iterable[str]) -> Iterator[Copy]:
    with connection.wrap_database_errors, connection.cursor() as cursor:
        cursor.adapters.register_dumper(bytes, BytesBinaryDumper)  # The default one for bytea is written in Python.
        with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)") as copy:
            yield copy
