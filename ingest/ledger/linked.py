"""Finds stored requests by the hashes of their keys and joins, and keeps those hashes up to date."""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from django.db import IntegrityError, connection, transaction

from ingest.ledger import tables
from ingest.ledger.bulk import array, copying, id_array
from ingest.ledger.hashes import hashes_of, names_of
from ingest.ledger.models import RequestKey
from ingest.ledger.tables import Stored
from ingest.ledger.valuation import Valuer
from ingest.sources.keys import PERSONAL

WAS_UPGRADED = 0  # The hash of a key that the upgrade from format version 1 adds.
FIRST, FURTHER = "ledger_requestkey", "ledger_link"
# The hashes are a subquery, so that Postgres reads them once and does not plan for each of them.
FIND = f"""
WITH wanted AS MATERIALIZED (SELECT %(hashes)s::int8[])
SELECT hash, uuid_send(request_id), true FROM {FIRST} WHERE hash = ANY((TABLE wanted)::int8[])
UNION ALL SELECT hash, uuid_send(request_id), false FROM {FURTHER} WHERE hash = ANY((TABLE wanted)::int8[])
"""
ANY_IN = "WITH wanted AS MATERIALIZED (SELECT %s::int8[]) SELECT FROM {} WHERE hash = ANY((TABLE wanted)::int8[])"
# These rows are many and of a fixed size, so they are packed here: the count of fields, then each length and value.
_COLUMNS = ("hash", "request_id")
_copied_link = struct.Struct(">hiqi16s").pack

Link = tuple[int, bytes]  # A hash and a request's id.


class LinkedRequests:
    """The stored requests that one write may change or must compare with."""

    def __init__(self, valuer: Valuer) -> None:
        self.rows: dict[bytes, Stored] = {}
        self.by_hash: dict[int, list[bytes]] = defaultdict(list)
        self._by_request: dict[bytes, list[int]] = defaultdict(list)
        self._first: dict[int, bytes] = {}
        self._asked: set[int] = set()
        self._former_people = valuer.former_people

    def earlier_ids(self, user_id: int) -> list[int]:
        """The other ids that this person's names were hashed with: merged people's, and 0 in format version 1."""
        return [0] * self._was_upgraded + self._former_people.get(user_id, [])

    @cached_property
    def _was_upgraded(self) -> bool:
        return RequestKey.objects.filter(pk=WAS_UPGRADED).exists()

    def earlier_hashes(self, names: Iterable[str], user_id: int) -> set[int]:
        ids = self.earlier_ids(user_id)
        personal = [name for name in names if name[0] == PERSONAL] if ids else ()
        return set().union(*(hashes_of(personal, pk) for pk in ids)) if personal else set()

    def load(self, hashes: set[int], rows: Iterable[Stored] = ()) -> None:
        """Follow keys and joins until nothing more is linked: a merge must see all of a request's neighbours."""
        hashes = (hashes | self._add(rows)) - self._asked
        while hashes:
            self._asked |= hashes
            with connection.cursor() as cursor:
                cursor.execute(FIND, {"hashes": array(sorted(hashes))})
                found = cursor.fetchall()
            for hashed, pk, is_first in found:
                self.by_hash[hashed].append(pk)
                self._by_request[pk].append(hashed)
                if is_first:
                    self._first[hashed] = pk
            unread = {pk for _, pk, _ in found} - self.rows.keys()
            hashes = self._add(tables.with_ids(unread) if unread else ()) - self._asked

    def _add(self, rows: Iterable[Stored]) -> set[int]:
        hashes: set[int] = set()
        for row in rows:
            if self.rows.setdefault(row.header.id, row) is row:
                names = [name for observation, _ in row.seen for name in names_of(observation)]
                hashes |= hashes_of(names, row.owner_id) | self.earlier_hashes(names, row.owner_id)
        return hashes

    def links_to(self, ids: Iterable[bytes]) -> set[Link]:
        return {(hashed, pk) for pk in ids for hashed in self._by_request.get(pk, ())}

    def relink(self, old_ids: Iterable[bytes], wanted: Collection[Link]) -> None:
        with self.relinking(old_ids, wanted):
            pass

    @contextmanager
    def relinking(self, old_ids: Iterable[bytes], wanted: Collection[Link]) -> Iterator[None]:
        """Replace the links to these requests. It raises IntegrityError if another writer took a hash meanwhile.

        Postgres stores them while the block runs, so the block must run no query.
        """
        if old := self.links_to(old_ids):
            self._delete(old.difference(wanted))
            wanted = [link for link in wanted if link not in old]
        first = dict(wanted)
        for hashed in self._first.keys() & first.keys():
            del first[hashed]
        self._first |= first
        _add_further(_others(wanted, first))
        if not first:
            yield
            return
        with copying(FIRST, _COLUMNS) as write:
            write(_copied_in_order(first))
            yield

    def _delete(self, links: set[Link]) -> None:
        values = {"hashes": array(hashed for hashed, _ in links), "ids": id_array(pk for _, pk in links)}
        with connection.cursor() as cursor:
            for table in (FIRST, FURTHER) if links else ():
                cursor.execute(
                    f"""DELETE FROM {table} WHERE hash = ANY(%(hashes)s::int8[])
                    AND (hash, request_id) IN (SELECT * FROM unnest(%(hashes)s::int8[], %(ids)s::uuid[]))""",
                    values,
                )
        for hashed, pk in links:
            if self._first.get(hashed) == pk:
                del self._first[hashed]


class NewLinks:
    """The links of requests that are probably new. The primary key then finds out, which saves looking for them."""

    def __init__(self, unique: dict[int, bytes], others: Collection[Link]) -> None:
        """`unique` has the hashes that only one request can have."""
        first = dict(others)
        self._further = _others(others, first)
        first |= unique
        self._hashes, self._first = first.keys(), _copied_in_order(first)

    def add(self, earlier_hashes: set[int]) -> bool:
        """Returns false, and adds none, if a stored request has one of these hashes or of the earlier ones."""
        with connection.cursor() as cursor:
            further = cursor.execute(f"SELECT FROM {FURTHER} LIMIT 1").rowcount and self._hashes | earlier_hashes
            for table, hashes in ((FIRST, earlier_hashes), (FURTHER, further)):
                if hashes and cursor.execute(ANY_IN.format(table), [array(sorted(hashes))]).rowcount:
                    return False
        try:
            with transaction.atomic(), copying(FIRST, _COLUMNS) as write:
                write(self._first)
        except IntegrityError:
            return False
        _add_further(self._further)
        return True


def _others(links: Collection[Link], first: dict[int, bytes]) -> list[Link]:
    return [link for link in links if first.get(link[0]) != link[1]] if len(first) < len(links) else []


def _add_further(links: list[Link]) -> None:
    if links:
        with copying(FURTHER, _COLUMNS) as write:
            write(b"".join(_copied_link(2, 8, hashed, 16, pk) for hashed, pk in sorted(links)))


def _copied_in_order(links: dict[int, bytes]) -> bytes:
    """In one order, so that two writers do not wait for each other. Floats sort twice as fast as large integers."""
    return b"".join([_copied_link(2, 8, hashed, 16, links[hashed]) for hashed in sorted(links, key=float)])


def reserve(names: Iterable[str]) -> None:
    """Wait for any other writer that is the first to bring one of these names, so that its rows can then be read."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {FIRST} SELECT unnest(%s::int8[]), %s::uuid ON CONFLICT DO NOTHING",
            [array(sorted(hashes_of(names, 0))), bytes(16).hex()],
        )
