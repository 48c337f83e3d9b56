"""Decides which observations are one request. A pure function of the set of observations. No Django."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import combinations

from msgspec import Struct
from msgspec.structs import replace

from ingest.ledger.combine import combine, preference
from ingest.records import Billing, Observation, SessionFacts
from ingest.sources.keys import ISSUED

_NEIGHBOURS = 8  # How many calls either side in time are weighed as a partner, which keeps pairing linear.
_NEVER = datetime.max.replace(tzinfo=UTC)


class Merged(Struct, frozen=True, gc=False):
    key: str
    request: Observation
    observations: tuple[Observation, ...]


class _Call:
    """Observations that are known to be one request. Calls that turn out to be one point at a common root."""

    __slots__ = ("at", "into", "key", "seen")

    def __init__(self, seen: Observation) -> None:
        self.seen = [seen]
        self.at = seen.occurred_at
        self.key = min(seen.keys)
        self.into: _Call | None = None

    def root(self) -> "_Call":
        call = self
        while call.into is not None:
            call = call.into
        return call

    def unite(self, other: "_Call") -> None:
        large, small = (self, other) if len(self.seen) >= len(other.seen) else (other, self)
        large.seen += small.seen
        large.at, large.key = min(large.at, small.at), min(large.key, small.key)
        small.into = large

    def views(self) -> frozenset[tuple[str, str]]:
        return frozenset((seen.channel, seen.instrument) for seen in self.seen)

    def issued(self) -> set[str]:
        """The kinds of provider's id that it has."""
        names = (name for seen in self.seen for name in seen.keys + seen.joins)
        return {name.partition(":")[0] for name in names if name.startswith(ISSUED)}


def merge(observations: Iterable[Observation]) -> list[Merged]:
    """Observations that share a key are one request. A join then pairs requests of different views, one to one."""
    given = list(observations)
    if len({(seen.channel, seen.instrument) for seen in given}) == 1:  # One view: a backfill, with nothing to pair.
        return _merge_one_view(given)
    calls, by_key = _by_keys(dict.fromkeys(given))
    _pair(calls, by_key)
    return [_merged(call) for call in calls if call.into is None]


def _merge_one_view(observations: list[Observation]) -> list[Merged]:
    holders: dict[str, int] = {}
    shared: set[int] = set()
    for place, seen in enumerate(observations):
        for key in seen.keys:
            if (first := holders.setdefault(key, place)) != place:
                shared.update((first, place))
    lone = [Merged(min(seen.keys), seen, (seen,)) for place, seen in enumerate(observations) if place not in shared]
    calls, _ = _by_keys(dict.fromkeys(observations[place] for place in shared))
    return lone + [_merged(call) for call in calls if call.into is None]


def _merged(call: _Call) -> Merged:
    if len(call.seen) == 1:
        return Merged(call.key, call.seen[0], (call.seen[0],))
    views = tuple(sorted(call.seen, key=preference))
    return Merged(call.key, combine(views), views)


def _by_keys(observations: Iterable[Observation]) -> tuple[list[_Call], dict[str, _Call]]:
    calls, by_key = [], dict[str, _Call]()
    for seen in observations:
        call = _Call(seen)
        calls.append(call)
        for key in seen.keys:
            first = by_key.setdefault(key, call)
            if first is not call and (a := first.root()) is not (b := call.root()):
                a.unite(b)
    return calls, by_key


def _pair(calls: list[_Call], by_key: dict[str, _Call]) -> None:
    by_join = defaultdict[str, list[_Call]](list)
    for call in calls:
        if call.into is None:
            for join in {join for seen in call.seen for join in seen.joins}:
                by_join[join].append(call)
    # A join may name another view's key. That is surer than equal counts, so those go first.
    named = {join for join in by_join if join in by_key}
    offers = [(call, by_key[join].root()) for join in named for call in by_join[join]]
    _accept(offers, by_counts=False)
    groups = [_in_time_order(by_join[join]) for join in sorted(by_join.keys() - named) if len(by_join[join]) > 1]
    _accept([offer for group in groups for offer in _near_in_time(group)], by_counts=True)
    for group in groups:
        if len(group) > _NEIGHBOURS:
            _accept(list(_in_turn(_in_time_order(group))), by_counts=True)


def _in_time_order(calls: list[_Call]) -> list[_Call]:
    return sorted({call.root() for call in calls}, key=lambda call: (call.at, call.key))


def _near_in_time(group: list[_Call]) -> Iterator[tuple[_Call, _Call]]:
    for place, call in enumerate(group):
        for other in group[place + 1 : place + 1 + _NEIGHBOURS]:
            yield call, other


def _in_turn(group: list[_Call]) -> Iterator[tuple[_Call, _Call]]:
    """For many equal calls whose clocks disagree: the first with the first, and so on."""
    by_views = defaultdict[frozenset[tuple[str, str]], list[_Call]](list)
    for call in group:
        by_views[call.views()].append(call)
    for a, b in combinations(list(by_views)[:_NEIGHBOURS], 2):
        if a.isdisjoint(b):
            yield from zip(by_views[a], by_views[b], strict=False)


def _accept(offers: list[tuple[_Call, _Call]], *, by_counts: bool) -> None:
    def closeness(offer: tuple[_Call, _Call]) -> tuple[timedelta, list[str]]:
        a, b = offer
        return abs(a.at - b.at), sorted((a.key, b.key))

    for first, second in sorted(offers, key=closeness):
        a, b = first.root(), second.root()
        # Two calls that each have an id of one kind, and do not share it, are two calls whatever their counts.
        if a.views().isdisjoint(b.views()) and not (by_counts and a.issued() & b.issued()):
            a.unite(b)


def merge_facts(a: SessionFacts, b: SessionFacts) -> SessionFacts:
    """Commutative, associative and idempotent. The earliest folder wins, and brings its own remote."""
    place = min(a, b, key=lambda f: (not f.folder, f.folder_at or _NEVER, f.folder, not f.remote, f.remote))
    if not place.folder:
        place = min(a, b, key=lambda f: (not f.remote, f.remote, f.folder_at or _NEVER))
    return SessionFacts(
        agent=a.agent,
        key=a.key,
        first_at=min(filter(None, (a.first_at, b.first_at)), default=None),
        last_at=max(filter(None, (a.last_at, b.last_at)), default=None),
        folder=place.folder,
        folder_at=place.folder_at,
        remote=place.remote,
        project=max(a.project, b.project),
        client_version=max(a.client_version, b.client_version, key=_version_order),
        forked_from=max(a.forked_from, b.forked_from),
        parent=max(a.parent, b.parent),
        sign_ins=tuple(sorted({*a.sign_ins, *b.sign_ins})),
        sign_in_times=_earliest((*a.sign_in_times, *b.sign_in_times)),
    )


def with_sign_in_times(sessions: list[SessionFacts], observations: list[Observation]) -> list[SessionFacts]:
    """Note when each of a session's sign-ins was first used."""
    used = defaultdict[str, list[tuple[Billing, datetime]]](list)
    for seen in observations if any(facts.sign_ins for facts in sessions) else ():
        if (billing := seen.file_evidence) is not Billing.UNKNOWN and not seen.copied:
            used[seen.session].append((billing, seen.occurred_at))
    return [replace(facts, sign_in_times=_earliest(used[facts.key])) if facts.sign_ins else facts for facts in sessions]


def _earliest(times: Iterable[tuple[Billing, datetime]]) -> tuple[tuple[Billing, datetime], ...]:
    return tuple(sorted(dict(sorted(times, reverse=True)).items()))


def _version_order(version: str) -> tuple[list[str], str]:
    return [number.zfill(10) for number in version.split(".") if number], version
