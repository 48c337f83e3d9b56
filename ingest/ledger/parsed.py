"""What one upload chunk brings to the ledger, and what became of it."""

from copy import copy
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from ingest.ledger.hashes import all_hashes, hashes_of_both_ids
from ingest.ledger.merge import with_sign_in_times
from ingest.ledger.observed import Origin
from ingest.records import Billing, Counted, Mark, Normalised, Observation, SessionFacts, SessionTotal, WindowReading
from ingest.sources.keys import COLLECTED, PERSONAL
from ingest.tags import Tags

_UNDECLARED = Billing.UNKNOWN
_UNKNOWN_COUNTS = {Counted.MISSING, Counted.INCOMPLETE}


@dataclass
class ReceiptCounts:
    """The first five add up to the observations that were sent."""

    new: int = 0
    updated: int = 0
    duplicate: int = 0
    someone_elses: int = 0
    conflicts: int = 0
    held: int = 0
    unknown_counts: int = 0

    def add_new(self, count: int = 1) -> None:
        self.new += count
        self.duplicate -= count


class Incoming(Struct, gc=False, eq=False):
    """An observation on its way in. Its declaration and tags travel beside it, because only the first ones count."""

    observation: Observation
    origin: Origin
    declared: Billing
    tags: Tags
    hashes: tuple[int, ...]  # The first is the hash of the observation's first key.
    omits_count_join: bool  # Whether `hashes` leaves out the join by counts. See `count_joins.py`.
    user_id: int
    is_unclaimed: bool
    token_id: int | None
    counts: ReceiptCounts


@dataclass
class ParsedChunk:
    user_id: int
    chunk_id: int
    day: int = 0  # The ordinal of the day on which it arrived.
    token_id: int | None = None
    collector_id: int | None = None  # The sender, where that is a collector.
    is_unclaimed: bool = False  # The collector named nobody.
    replaces: list[int] | None = None  # For a recount: hashes that find the requests that this chunk added to before.

    incoming: list[Incoming] = field(default_factory=list)
    sessions: list[SessionFacts] = field(default_factory=list)
    totals: list[SessionTotal] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    windows: list[WindowReading] = field(default_factory=list)
    counts: ReceiptCounts = field(default_factory=ReceiptCounts)
    gained_hashes: bool = False  # Whether hashes were added after parsing. See `count_joins.py`.
    _names: set[tuple[str, str]] | None = None

    CONTENT = ("incoming", "sessions", "totals", "marks", "windows")

    def add(self, found: Normalised, declared: Billing = _UNDECLARED, version: int = 1) -> None:
        origin, user_id = Origin(self.chunk_id, self.day, version), self.user_id
        is_unclaimed, token_id, counts = self.is_unclaimed, self.token_id, self.counts
        for seen in found.observations:
            billing, tags = seen.declared, seen.tags
            if billing is not _UNDECLARED or tags:
                seen = replace(seen, declared=_UNDECLARED, tags=())
            if self.collector_id and all(key[0] == PERSONAL for key in seen.keys):
                # It finds the same record when the collector sends it once with a person and once without.
                same = f"{COLLECTED}{self.collector_id}:{seen.keys[0]}:{seen.occurred_at.timestamp()}:{seen.tokens}"
                seen = replace(seen, keys=(*seen.keys, same))
            billing = declared if billing is _UNDECLARED else billing
            of_ids = hashes_of_both_ids(seen)
            hashes = of_ids or all_hashes(seen, user_id)
            self.incoming.append(
                Incoming(seen, origin, billing, tags, hashes, hashes is of_ids, user_id, is_unclaimed, token_id, counts)
            )
            if seen.counted in _UNKNOWN_COUNTS:
                counts.unknown_counts += 1
        self.sessions += with_sign_in_times(found.sessions, found.observations)
        self.totals += [replace(t, declared=declared) if t.declared is _UNDECLARED else t for t in found.totals]
        self.marks += found.marks
        self.windows += found.windows
        counts.duplicate += len(found.observations)  # Until the ledger finds that one of them is news.
        self._names = None

    @property
    def size(self) -> int:
        return sum(len(getattr(self, name)) for name in self.CONTENT)

    def session_names(self) -> set[tuple[str, str]]:
        """The agent and id of every session that it mentions."""
        if self._names is None:
            names = {(each.observation.agent, each.observation.session) for each in self.incoming}
            names |= {(facts.agent, facts.key) for facts in self.sessions}
            names |= {(total.agent, total.session) for total in self.totals}
            names |= {(mark.agent, mark.session) for mark in self.marks}
            self._names = {name for name in names if name[1]}
        return self._names

    def by_owner(self, owners: dict[tuple[str, str], int]) -> list["ParsedChunk"]:
        """Split off what belongs to these sessions, as if each session's owner had sent it."""
        shares = {self.user_id: self._emptied()}
        shares[self.user_id].windows = self.windows
        for user_id in set(owners.values()):
            shares[user_id] = self._emptied()
            shares[user_id].user_id, shares[user_id].is_unclaimed = user_id, False

        def share(agent: str, session: str) -> ParsedChunk:
            return shares[owners.get((agent, session), self.user_id)]

        for each in self.incoming:
            chunk = share(each.observation.agent, each.observation.session)
            chunk.incoming.append(each if chunk.is_unclaimed else given_to(each, chunk.user_id))
        for facts in self.sessions:
            share(facts.agent, facts.key).sessions.append(facts)
        for total in self.totals:
            share(total.agent, total.session).totals.append(total)
        for mark in self.marks:
            share(mark.agent, mark.session).marks.append(mark)
        return list(shares.values())

    def halves(self) -> tuple["ParsedChunk", "ParsedChunk"]:
        first, second, room = self._emptied(), self._emptied(), self.size // 2
        for name in self.CONTENT:
            items = getattr(self, name)
            setattr(first, name, items[:room])
            setattr(second, name, items[room:])
            room = max(0, room - len(items))
        return first, second

    def _emptied(self) -> "ParsedChunk":
        """It shares this chunk's receipt."""
        chunk = copy(self)
        chunk._names = None
        for name in self.CONTENT:
            setattr(chunk, name, [])
        return chunk


def given_to(each: Incoming, user_id: int) -> Incoming:
    hashes = all_hashes(each.observation, user_id)
    return replace(each, user_id=user_id, is_unclaimed=False, hashes=hashes, omits_count_join=False)
