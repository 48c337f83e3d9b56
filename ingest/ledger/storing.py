"""Prices requests and writes their rows, in the format of a binary COPY: each value after its length."""

import os
import struct
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import count

import psycopg
from django.db import connection
from msgspec import Struct

from ingest.ledger.bulk import copying, id_array
from ingest.ledger.kinds import KindIds, kind_of
from ingest.ledger.observed import Seen, pack, pack_compact
from ingest.ledger.tables import COUNTED, EXCLUDED, Header
from ingest.ledger.valuation import Valuation, Valuer
from ingest.records import TOKEN_CLASSES, Counted, Observation

# Requests that follow each other in a session have the first of these in common, so they are packed apart.
_SHARED = ("user_id", "former_user_id", "session_id", "place_id", "tag_set_id", "token_id", "is_unclaimed")
_OWN = (
    *("id", "occurred_at", "kind_id", "requests", *TOKEN_CLASSES, "web_searches", "summed"),
    *("cost_usd", "list_value_usd", "client_usd", "duration_ms", "branch", "subagent", "observed"),
)
COLUMNS = _SHARED + _OWN

_NULL, _REMAINDER = b"\xff\xff\xff\xff", Counted.REMAINDER
_POSTGRES_EPOCH, _MICROSECOND = datetime(2000, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_fixed = struct.Struct(">i16s" + "iq" * 8 + "iii?").pack
_length, _bigint, _integer, _boolean = (struct.Struct(f">i{kind}").pack for kind in ("", "q", "i", "?"))
_dump_numeric = psycopg.adapters.get_dumper(Decimal, psycopg.adapt.PyFormat.BINARY)(Decimal).dump


class Draft(Struct, gc=False):
    header: Header
    request: Observation
    seen: list[Seen]


class Rows(Struct, gc=False):
    """Requests that differ only in their own columns."""

    header: Header
    packed: list[bytes]


def new_ids() -> Iterator[bytes]:
    """Ids that rise with time, so that new rows share index pages."""
    start = (time.time_ns() // 10**6).to_bytes(6) + os.urandom(6)
    return (start + number.to_bytes(4) for number in count())


def labels_of(r: Observation) -> tuple[object, ...]:
    """The fields that must be equal for requests to be packed together: those that decide the kind, and the texts."""
    return (
        r.agent, r.provider, r.model, r.tier, r.speed, r.geo, r.counted, r.purpose, r.media, r.no_plan_sign_in,
        r.client_usd_is_exact, r.client_usd is None, r.branch, r.subagent,
    )  # fmt: skip


class RowWriter:
    """Packing runs no query, so it can be done before the lock is taken, or while Postgres is busy."""

    def __init__(self, valuer: Valuer) -> None:
        self.valuer, self._kinds = valuer, KindIds()
        self._prepared: dict[tuple[bytes, str], Rows] = {}

    def prepare(self, draft: Draft) -> None:
        """Pack a request before its session is known. `pack` reuses this unless the session changes its evidence."""
        if len(draft.seen) > 1:  # The form of a single observation depends on the session.
            self._prepared[draft.header.id, draft.header.evidence] = self.pack(draft)

    def pack(self, draft: Draft) -> Rows:
        header = draft.header
        prepared = self._prepared.get((header.id, header.evidence))
        return prepared or self.pack_alike(header, [header.id], [draft.request], [packed_observations(draft)])

    def pack_alike(
        self, header: Header, ids: Iterable[bytes], requests: Sequence[Observation], observed: Iterable[bytes]
    ) -> Rows:
        """For requests that have the same `labels_of`."""
        user_id, texts = header.former_user_id or header.user_id, _texts(requests[0].branch, requests[0].subagent)
        terms, labelled, kind_id, packed = None, None, 0, []
        for pk, r, seen in zip(ids, requests, observed, strict=True):
            at = r.occurred_at
            if terms is None or not terms.since <= at < terms.until:
                terms, labelled = self.valuer.terms(user_id, r, header.evidence, header.declared), None
            value = terms.value(r)
            if (labels := (value.card_id, value.priced_by, value.reason)) != labelled:
                kind_id, labelled = self._kind_id(header, r, value), labels
            cost = _numeric(value.cost_usd)
            packed.append(b"".join((
                _fixed(
                    16, pk, 8, (at - _POSTGRES_EPOCH) // _MICROSECOND, 8, kind_id,
                    8, 0 if r.counted is _REMAINDER else r.requests, 8, r.input, 8, r.cache_read, 8, r.cache_write,
                    8, r.cache_write_long, 8, r.output, 4, r.web_searches, 1, r.summed,
                ),
                cost, cost if value.list_value_usd is value.cost_usd else _numeric(value.list_value_usd),
                _NULL if r.client_usd is None else _numeric(r.client_usd),
                _NULL if r.duration_ms is None else _bigint(8, r.duration_ms),
                texts, _length(len(seen)), seen,
            )))  # fmt: skip
        return Rows(header, packed)

    def _kind_id(self, header: Header, r: Observation, v: Valuation) -> int:
        return self._kinds[kind_of({
            "column": v.column, "priced_by": v.priced_by, "reason": v.reason, "provider": v.provider, "model": v.model,
            "card_id": v.card_id, "billing": v.billing, "billing_basis": v.billing_basis, "evidence": header.evidence,
            "declared": header.declared, "agent": r.agent, "reported_model": r.model, "tier": r.tier, "speed": r.speed,
            "geo": r.geo, "counted": r.counted, "purpose": r.purpose, "media": r.media,
            "no_plan_sign_in": r.no_plan_sign_in, "client_usd_is_exact": r.client_usd_is_exact,
        })]  # fmt: skip

    def replace(self, old: Sequence[Header], new: Sequence[Rows]) -> None:
        """Delete the old rows and add the new ones."""
        for table, is_excluded in ((COUNTED, False), (EXCLUDED, True)):
            if ids := [header.id for header in old if header.is_excluded == is_excluded]:
                with connection.cursor() as cursor:
                    cursor.execute(f"DELETE FROM {table} WHERE id = ANY(%s::uuid[])", [id_array(ids)])
        self._kinds.save()
        for table, is_excluded in ((COUNTED, False), (EXCLUDED, True)):
            if own := [rows for rows in new if rows.header.is_excluded == is_excluded]:
                columns = ("void_ids", "is_held") * is_excluded + COLUMNS
                with copying(table, columns) as write:
                    for rows in own:
                        start = len(columns).to_bytes(2) + _shared(rows.header)
                        write(start + start.join(rows.packed))


def update_observed(observed: dict[bytes, bytes]) -> None:
    """For changes that move no figure."""
    with connection.cursor() as cursor:
        for table in (COUNTED, EXCLUDED):
            cursor.execute(
                f"""UPDATE {table} r SET observed = n.observed FROM unnest(%s::uuid[], %s::bytea[]) n (id, observed)
                WHERE r.id = n.id""",
                [id_array(observed), list(observed.values())],
            )


def packed_observations(draft: Draft) -> bytes:
    request, seen = draft.request, draft.seen
    has_its_session = draft.header.session_id or not request.session
    if len(seen) == 1 and has_its_session and request.counted != _REMAINDER:
        observation, origin = seen[0]
        return pack_compact([observation], origin)[0]
    return pack(seen)


def _shared(h: Header) -> bytes:
    ids = _ids(h.user_id, h.former_user_id, h.session_id, h.place_id, h.tag_set_id, h.token_id, h.is_unclaimed)
    if not h.is_excluded:
        return ids
    # An array starts with its number of dimensions, whether it has nulls, its type, its length and its first index.
    voids = struct.pack(">5i", 1, 0, psycopg.postgres.types["int8"].oid, len(h.void_ids), 1)
    voids += b"".join(_bigint(8, pk) for pk in h.void_ids)
    return _length(len(voids)) + voids + _boolean(1, h.is_held) + ids


@lru_cache(maxsize=256)
def _ids(*values: int | None) -> bytes:
    *ids, token_id, is_unclaimed = values
    packed = [_NULL if pk is None else _bigint(8, pk) for pk in ids]
    return b"".join((*packed, _NULL if token_id is None else _integer(4, token_id), _boolean(1, is_unclaimed)))


def _numeric(amount: Decimal | None) -> bytes:
    if amount is None:
        return _NULL
    dumped = _dump_numeric(amount) or b""
    return _length(len(dumped)) + dumped


@lru_cache(maxsize=256)
def _texts(*texts: str) -> bytes:
    return b"".join(_length(len(encoded)) + encoded for encoded in map(str.encode, texts))
