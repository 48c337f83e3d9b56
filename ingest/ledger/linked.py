"""Finds stored requests by the hashes of their keys and joins, and keeps those hashes up to date."""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import itemgetter

from django.db import connection

from ingest.ledger import tables
from ingest.ledger.observed import hashes_of, names_of
from ingest.ledger.tables import Stored, array, id_array
from ingest.ledger.valuation import Valuer
from ingest.sources.keys import PERSONAL

FIRST, FURTHER = "ledger_requestkey", "ledger_link"
# The hashes are a subquery, so that Postgres reads them once and does not plan for each of them.
FIND = f"""
WITH wanted AS MATERIALIZED (SELECT %(hashes)s::int8[])
SELECT hash, uuid_send(request_id), true FROM {FIRST} WHERE hash = ANY((TABLE wanted)::int8[])
UNION ALL SELECT hash, uuid_send(request_id), false FROM {FURTHER} WHERE hash = ANY((TABLE wanted)::int8[])
"""
# These rows are many and of a fixed size, so they are packed here: the count of fields, then each length and value.
COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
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

    def earlier_hashes(self, names: Sequence[str], user_id: int) -> set[int]:
        """Personal names as they were hashed before people were merged, and in format version 1, which used 0."""
        personal = [name for name in names if name[0] == PERSONAL]
        if not personal:
            return set()
        return set().union(*(hashes_of(personal, pk) for pk in (0, *self._former_people.get(user_id, ()))))

    def load(self, hashes: set[int], rows: Iterable[Stored] = ()) -> None:
        """Follow keys and joins until nothing more is linked: a merge must see all of a request's neighbours."""
        hashes = (hashes | self._add(rows)) - self._asked
        while hashes:
            self._asked |= hashes
            with connection.cursor() as cursor:
                cursor.execute(FIND, {"hashes": array(hashes)})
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
        """Replace the links to these requests. It raises IntegrityError if another writer took a hash meanwhile."""
        if old := self.links_to(old_ids):
            self._delete(old.difference(wanted))
            wanted = [link for link in wanted if link not in old]
        first, further = [], []
        for link in sorted(wanted, key=itemgetter(0)):  # In one order, so that two writers cannot wait for each other.
            if link[0] in self._first:
                further.append(link)
            else:
                self._first[link[0]] = link[1]
                first.append(link)
        for table, links in ((FIRST, first), (FURTHER, further)):
            if links:
                rows = [_copied_link(2, 8, hashed, 16, pk) for hashed, pk in links]
                with tables.copying(table, ("hash", "request_id")) as copy:
                    copy.write(b"".join([COPY_HEADER, *rows, COPY_TRAILER]))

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


def reserve(names: Iterable[str]) -> None:
    """Wait for any other writer that is the first to bring one of these names, so that its rows can then be read."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {FIRST} SELECT unnest(%s::int8[]), %s::uuid ON CONFLICT DO NOTHING",
            [array(sorted(hashes_of(names, 0))), bytes(16).hex()],
        )
