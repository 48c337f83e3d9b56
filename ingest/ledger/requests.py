"""Writes incoming observations: finds the stored requests that they touch, and rewrites those that change."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from functools import cached_property

from ingest.ledger import tables
from ingest.ledger.count_joins import add_count_join
from ingest.ledger.derive import Derived, derive
from ingest.ledger.groups import Group, groups_of, repeated_hashes
from ingest.ledger.hashes import hashes_of, names_of
from ingest.ledger.linked import Link, LinkedRequests
from ingest.ledger.lock import also_lock
from ingest.ledger.new_requests import NewRequests
from ingest.ledger.observed import pack
from ingest.ledger.owners import decide_owners
from ingest.ledger.parsed import Incoming, ParsedChunk
from ingest.ledger.projects import Where, place_ids
from ingest.ledger.remainders import quarter_of
from ingest.ledger.sessions import Sessions, evidence_of
from ingest.ledger.storing import RowWriter, new_ids, packed_observations, update_observed
from ingest.ledger.tables import Stored
from ingest.ledger.tag_sets import tag_set_ids
from ingest.ledger.valuation import Valuer
from ingest.sources.keys import PERSONAL, USAGE_RECORD

SAME_CALL = timedelta(days=1)  # How far apart two channels' clocks may be.


class RequestUpdate:
    """Call `match`, let the sessions learn what it returns, and then call `save`."""

    def __init__(self, sessions: Sessions, valuer: Valuer, locked: set[int]) -> None:
        self.sessions, self.valuer, self.locked = sessions, valuer, locked
        self.linked, self.writer = LinkedRequests(valuer), RowWriter(valuer)
        self.ids = new_ids()
        self.groups: list[Group] = []
        self.new: list[Derived] = []  # Beside the groups.
        self.has_new_links = False  # Whether the links of the groups and of `new` are stored already.
        self.contested: list[Incoming] = []
        self.recounted: set[int] = set()
        self.claimed: list[Stored] = []

    def accept(self, new: NewRequests, chunks: list[ParsedChunk]) -> bool:
        """In place of `match`, if it returns true: none of these requests is stored, so they stand as they are."""
        if not new.still_apply(chunks, self.valuer):
            return False
        (chunk,) = chunks
        names = (name for each in chunk.incoming for name in names_of(each.observation))
        if not new.links.add(self.linked.earlier_hashes(names, chunk.user_id)):
            return False
        self.groups, self.new, self.writer, self.has_new_links = new.groups, new.merged, new.writer, True
        new.add_to_receipt()
        return True

    def match(self, chunks: list[ParsedChunk]) -> None:
        """Find the stored requests that these chunks touch, and decide who owns each."""
        incoming = [each for chunk in chunks for each in chunk.incoming]
        self.recounted = {chunk.chunk_id for chunk in chunks if chunk.replaces is not None}
        replaced = {hashed for chunk in chunks for hashed in chunk.replaces or ()}
        earlier, lookups = self.linked.earlier_hashes, [each.hashes for each in incoming]
        if any(self.linked.earlier_ids(chunk.user_id) for chunk in chunks):
            lookups = [(*e.hashes, *earlier(names_of(e.observation), e.user_id)) for e in incoming]
        wanted, repeated = replaced.union(*lookups), repeated_hashes(lookups)
        while True:
            self.linked.load(wanted)
            shared = self.linked.by_hash.keys() | repeated
            dropped = {quarter_of(row.occurred_at) for row in self.linked.rows.values() if not row.seen}
            lone, contested = [], []
            for each, hashes in zip(incoming, lookups, strict=True):
                if shared.isdisjoint(hashes) and not self.recounted:
                    lone.append(each)
                elif not (dropped and self._was_dropped(each, hashes, dropped)):
                    contested.append(each)
            ownership = decide_owners(contested, self.linked.rows.values())
            people = {each.user_id for each in ownership.kept} | {row.owner_id for row in ownership.claimed}
            people |= {row.owner_id for row in self.linked.rows.values() if self._is_recounted(row)}
            if people <= self.locked:
                break
            also_lock(people - self.locked)
            self.locked |= people
            self.linked = LinkedRequests(self.valuer)  # What was read without those locks may have changed.

        self.groups = groups_of(lone, self.ids)
        self.contested, self.claimed = ownership.kept, list(ownership.claimed)
        for row, user_id in ownership.claimed.items():
            row.owner_id = user_id
        for each in ownership.someone_elses:
            each.counts.someone_elses += 1
            each.counts.duplicate -= 1
        for each in self.contested:
            if each.omits_count_join:
                add_count_join(each)
        self.linked.load({hashed for each in self.contested for hashed in each.hashes})

    def save(self, also: Iterable[Stored] = ()) -> set[int]:
        """`also` are stored requests to derive again although nothing new came. Returns the sessions that changed."""
        moved = tables.requests_in(self.sessions.moved) if self.sessions.moved else []
        self.linked.load(set(), [*also, *moved])
        rows, incoming = defaultdict[int, list[Stored]](list), defaultdict[int, list[Incoming]](list)
        for row in self.linked.rows.values():
            if row.header.is_unclaimed:
                row.owner_id = self.sessions.claimed.get(row.header.session_id or 0, row.owner_id)
            if row.seen and row.owner_id in self.locked:
                rows[row.owner_id].append(row)
        for each in self.contested:
            incoming[each.user_id].append(each)
        derived = []
        for user_id in sorted({*rows, *incoming}):
            derived += derive(user_id, incoming[user_id], rows[user_id], self.recounted, self.ids)
        links = [] if self.has_new_links else [link for group in self.groups for link in group.links().items()]
        groups, self.groups = self.groups, []
        for group in groups:
            group.add_to_receipt()
            header, request = group.first.header, group.first.request
            if group.can_share_header(self.sessions.get((header.user_id, request.agent, request.session))):
                self.groups.append(group)
            else:
                self.new += group.one_by_one()
        self._place([*(group.first for group in self.groups), *self.new, *derived])
        return self._write(derived, {row.header.id: row for own in rows.values() for row in own}, links)

    def _is_recounted(self, row: Stored) -> bool:
        return bool(self.recounted) and any(origin.chunk_id in self.recounted for _, origin in row.seen)

    def _was_dropped(self, each: Incoming, hashes: Collection[int], dropped_quarters: set[int]) -> bool:
        """Retention leaves a dropped request's hashes pointing at the sum that now holds it."""
        seen, by_hash, rows = each.observation, self.linked.by_hash, self.linked.rows
        shared = hashes_of((name for name in names_of(seen) if name[0] != PERSONAL), 0)
        own = {each.user_id, *self.valuer.former_people.get(each.user_id, ())}
        linked = [
            row
            for hashed in hashes
            for pk in by_hash.get(hashed, ())
            if (row := rows.get(pk)) and (row.owner_id in own or hashed in shared)
        ]
        if any(not set(seen.keys).isdisjoint(stored.keys) for row in linked for stored, _ in row.seen):
            return False  # It still has a row: it is voided or held, or it came late.
        is_record = seen.keys[0].startswith(USAGE_RECORD)  # A revision may have another time.
        if any(not row.seen and (is_record or abs(row.occurred_at - seen.occurred_at) < SAME_CALL) for row in linked):
            return True
        # A newer reader may have given it other keys, but not another session and time.
        is_in_a_sum = bool(self.recounted) and quarter_of(seen.occurred_at) in dropped_quarters
        return is_in_a_sum and (seen.session, seen.occurred_at) not in self._stored_calls

    @cached_property
    def _stored_calls(self) -> set[tuple[str, datetime]]:
        return {(seen.session, seen.occurred_at) for row in self.linked.rows.values() for seen, _ in row.seen}

    def _place(self, derived: list[Derived]) -> None:
        """Give each request its session, place, evidence and tags."""
        sessions = self.sessions
        sessions.load({(each.request.agent, each.request.session) for each in derived if each.request.session})
        located = [each for each in derived if each.request.remote or each.request.project]
        places = place_ids({Where(d.header.user_id, "", d.request.remote, d.request.project) for d in located})
        tag_sets = tag_set_ids({each.tags for each in derived if each.tags})
        for each in derived:
            header, request = each.header, each.request
            session = sessions.get((header.user_id, request.agent, request.session))
            place_id = session.place_id if session else None
            if request.remote or request.project:
                place_id = places[Where(header.user_id, "", request.remote, request.project)]
            # Usage from before a merge stays in its project, whatever the other person's sessions say.
            if place_id and not (header.former_user_id and header.place_id):
                header.place_id = place_id
            header.session_id = session.id if session and not session.is_erased else None
            header.evidence = evidence_of(request, session)
            if each.tags:
                header.tag_set_id = tag_sets[each.tags]

    def _write(self, derived: list[Derived], stale: dict[bytes, Stored], links: list[Link]) -> set[int]:
        changed, with_new_origins = [], {}
        for each in derived:
            row = stale.get(each.header.id)
            if row and row.header == each.header and dict(row.seen).keys() == dict(each.seen).keys():
                if dict(row.seen) != dict(each.seen):
                    with_new_origins[row.header.id] = packed_observations(each) if row.is_compact else pack(each.seen)
                del stale[row.header.id]
            else:
                changed.append(each)
        links += [link for each in changed for link in each.links()]
        with self.linked.relinking(stale, links):  # First, so that a writer that lost a race finds out early.
            rows = [group.rows(self.writer) for group in self.groups] + list(map(self.writer.pack, changed + self.new))
        old = [row.header for row in stale.values()]
        self.writer.replace(old, rows)
        if with_new_origins:
            update_observed(with_new_origins)
        session_ids = {header.session_id for header in old} | {each.header.session_id for each in rows}
        return set(filter(None, session_ids))
