"""Writes incoming observations: finds the stored requests that they touch, and rewrites those that change."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain

from ingest.ledger import tables
from ingest.ledger.derive import Derived, derive, derive_lone
from ingest.ledger.linked import LinkedRequests
from ingest.ledger.lock import also_lock
from ingest.ledger.observed import hashes_of, names_of, pack
from ingest.ledger.owners import decide_owners
from ingest.ledger.parsed import Incoming, ParsedChunk
from ingest.ledger.projects import Where, place_ids
from ingest.ledger.remainders import quarter_of
from ingest.ledger.sessions import Sessions, evidence_of
from ingest.ledger.tables import Draft, Stored
from ingest.ledger.tag_sets import tag_set_ids
from ingest.ledger.valuation import Valuer
from ingest.sources.keys import PERSONAL, USAGE_RECORD

SAME_CALL = timedelta(days=1)  # How far apart two channels' clocks may be.


class RequestUpdate:
    """Call `match`, let the sessions learn what it returns, and then call `save`."""

    def __init__(self, sessions: Sessions, valuer: Valuer, locked: set[int]) -> None:
        self.sessions, self.valuer, self.locked = sessions, valuer, locked
        self.linked = LinkedRequests(valuer)
        self.lone: list[Incoming] = []
        self.contested: list[Incoming] = []
        self.recounted: set[int] = set()
        self.claimed: list[Stored] = []

    def match(self, chunks: list[ParsedChunk]) -> None:
        """Find the stored requests that these chunks touch, and decide who owns each."""
        incoming = [each for chunk in chunks for each in chunk.incoming]
        self.recounted = {chunk.chunk_id for chunk in chunks if chunk.replaces is not None}
        replaced = {hashed for chunk in chunks for hashed in chunk.replaces or ()}
        earlier = self.linked.earlier_hashes
        lookups = [e.hashes | earlier(names_of(e.observation), e.user_id) for e in incoming]
        uses = Counter(chain.from_iterable(lookups))
        while True:
            self.linked.load(uses.keys() | replaced)
            shared = self.linked.by_hash.keys() | {hashed for hashed, times in uses.items() if times > 1}
            dropped = {quarter_of(row.occurred_at) for row in self.linked.rows.values() if not row.seen}
            self.lone, contested = [], []
            for each, hashes in zip(incoming, lookups, strict=True):
                if shared.isdisjoint(hashes) and not self.recounted:
                    self.lone.append(each)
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

        self.contested, self.claimed = ownership.kept, list(ownership.claimed)
        for row, user_id in ownership.claimed.items():
            row.owner_id = user_id
        for each in ownership.someone_elses:
            each.counts.someone_elses += 1
            each.counts.duplicate -= 1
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
        ids = tables.new_ids()
        derived = [derive_lone(each, next(ids)) for each in self.lone]
        for user_id in sorted({*rows, *incoming}):
            derived += derive(user_id, incoming[user_id], rows[user_id], self.recounted, ids)
        self._place(derived)
        return self._write(derived, {row.header.id: row for own in rows.values() for row in own})

    def _is_recounted(self, row: Stored) -> bool:
        return bool(self.recounted) and any(origin.chunk_id in self.recounted for _, origin in row.seen)

    def _was_dropped(self, each: Incoming, hashes: set[int], dropped_quarters: set[int]) -> bool:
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

    def _write(self, derived: list[Derived], stale: dict[bytes, Stored]) -> set[int]:
        changed, links, with_new_origins = [], [], {}
        for each in derived:
            header = each.header
            row = stale.get(header.id)
            if row and row.header == header and dict(row.seen).keys() == dict(each.seen).keys():
                if dict(row.seen) != dict(each.seen):
                    with_new_origins[header.id] = pack(each.seen)
                del stale[header.id]
                continue
            changed.append(Draft(header, each.request, pack(each.seen)))
            hashes = each.hashes or hashes_of((name for o, _ in each.seen for name in names_of(o)), header.user_id)
            links += [(hashed, header.id) for hashed in hashes]
        self.linked.relink(stale, links)  # First, so that a writer that lost a race finds out early.
        old = [row.header for row in stale.values()]
        tables.replace_requests(old, changed, self.valuer)
        if with_new_origins:
            tables.update_observed(with_new_origins)
        return {pk for header in (*old, *(draft.header for draft in changed)) if (pk := header.session_id)}
