"""Derives one person's requests again from their stored and incoming observations. It reads and writes no table."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from ingest.ledger.hashes import hashes_of, names_of
from ingest.ledger.held import is_impossible
from ingest.ledger.merge import Merged, merge
from ingest.ledger.parsed import Incoming, ReceiptCounts
from ingest.ledger.replacing import updated
from ingest.ledger.sessions import evidence_of
from ingest.ledger.storing import Draft
from ingest.ledger.tables import Header, Stored
from ingest.records import Billing, Observation
from ingest.tags import Tags

SET_APART = ":from:"
_UNDECLARED = Billing.UNKNOWN


class Derived(Draft, gc=False):
    """A request that lacks only its session, project and price."""

    tags: Tags  # New ones. Otherwise the header has those that it had.

    def links(self) -> list[tuple[int, bytes]]:
        names = (name for observation, _ in self.seen for name in names_of(observation))
        return [(hashed, self.header.id) for hashed in hashes_of(names, self.header.user_id)]


def derive(
    user_id: int, incoming: list[Incoming], rows: list[Stored], recounted: Collection[int], ids: Iterator[bytes]
) -> list[Derived]:
    """The requests that replace `rows`. Each keeps the id, voids and first declaration of the row that it was."""
    incoming = sorted(_under_own_keys(incoming, rows), key=lambda each: each.origin.chunk_id)
    stored = {observation: origin for row in rows for observation, origin in row.seen}
    seen, conflicts = updated(stored, [(each.observation, each.origin) for each in incoming], recounted)
    arrivals = defaultdict[Observation, list[Incoming]](list)
    for each in incoming:
        if each.observation in conflicts:
            each.counts.conflicts += 1
            each.counts.duplicate -= 1
        else:
            arrivals[each.observation].append(each)

    requests = merge(seen)
    results = []
    for merged, (pk, earlier) in zip(requests, _earlier_rows(requests, rows, recounted), strict=True):
        arrived = [each for observation in merged.observations for each in arrivals.get(observation, ())]
        arrived.sort(key=lambda each: each.origin.chunk_id)
        header, tags = _header(pk or next(ids), user_id, merged.request, earlier, arrived)
        results.append(Derived(header, merged.request, [(o, seen[o]) for o in merged.observations], tags))
        news = [arrivals[o][0] for o in merged.observations if o not in stored]
        _count(results[-1], earlier, news, arrived)
    return results


def new_header(pk: bytes, user_id: int, request: Observation, arrived: list[Incoming]) -> Header:
    """For a request that continues no stored one."""
    return Header(
        pk,
        user_id,
        token_id=arrived[0].token_id,
        is_unclaimed=all(each.is_unclaimed for each in arrived),
        evidence=evidence_of(request, None),
        declared=_first_declared([each.declared for each in arrived]),
        is_held=is_impossible(request),
    )


def set_apart(observation: Observation, key: str, former_id: int | str) -> Observation:
    """Two merged people used this key for different calls. The old key stays as a join, so that a resend finds it."""
    keys = tuple(f"{key}{SET_APART}{former_id}" if each == key else each for each in observation.keys)
    return replace(observation, keys=keys, joins=(*observation.joins, key))


def _under_own_keys(incoming: list[Incoming], rows: list[Stored]) -> Iterator[Incoming]:
    """A call that was set apart is known again by its time and model, or by the access token that sent it."""
    apart = defaultdict[str, list[tuple[str, Observation, int | None]]](list)
    for row in rows:
        for seen, _ in row.seen:
            for key, _, former_id in (key.rpartition(SET_APART) for key in seen.keys):
                if key in seen.joins:
                    apart[key].append((former_id, seen, row.header.token_id))
    for each in incoming:
        new = each.observation
        for key in new.keys if apart else ():
            for former_id, seen, token_id in apart.get(key, ()):
                is_same = (seen.occurred_at, seen.model) == (new.occurred_at, new.model)
                if is_same or (token_id and token_id == each.token_id):
                    new = set_apart(new, key, former_id)
                    break
        yield each if new is each.observation else replace(each, observation=new)


def _earlier_rows(
    requests: list[Merged], rows: list[Stored], recounted: Collection[int]
) -> list[tuple[bytes | None, list[Stored]]]:
    """For each request, the id that it takes over, and the stored rows that it continues."""
    if not rows:
        return [(None, []) for _ in requests]
    by_key = defaultdict[str, list[Stored]](list)
    by_time = defaultdict[tuple[str, datetime], list[Stored]](list)
    for row in sorted(rows, key=lambda row: (row.header.former_user_id is not None, row.header.id)):
        for observation, _ in row.seen:
            by_time[observation.session, observation.occurred_at].append(row)
            for key in observation.keys:
                by_key[key].append(row)
    places = {row: place for place, row in enumerate(dict.fromkeys(row for same in by_time.values() for row in same))}

    def with_keys(keys: Sequence[str]) -> list[Stored]:
        return sorted({row for key in keys for row in by_key.get(key, ())}, key=places.__getitem__)

    def under_other_keys(request: Observation) -> list[Stored]:
        """A newer reader may give a call other keys, but not another session and time."""
        same_time = by_time.get((request.session, request.occurred_at), []) if recounted else []
        renamed = [
            row for row in with_keys(request.former_keys) if any(o.session == request.session for o, _ in row.seen)
        ]
        return renamed or list(dict.fromkeys(same_time))

    direct = [with_keys(merged.request.keys) for merged in requests]
    continued = {row for earlier in direct for row in earlier}
    unused = set(rows)
    found: list[tuple[bytes | None, list[Stored]]] = []
    for merged, earlier in zip(requests, direct, strict=True):
        candidates = earlier or under_other_keys(merged.request)
        heir_of = next((row for row in candidates if row in unused and (earlier or row not in continued)), None)
        unused.discard(heir_of)  # type: ignore[arg-type]
        found.append((heir_of.header.id if heir_of else None, earlier or ([heir_of] if heir_of else candidates[:1])))
    return found


def _header(
    pk: bytes, user_id: int, request: Observation, earlier: list[Stored], arrived: list[Incoming]
) -> tuple[Header, Tags]:
    tags = next(filter(None, [each.tags for each in arrived]), ())
    if not earlier:
        return new_header(pk, user_id, request, arrived), tags
    headers = [row.header for row in earlier]
    declarations = [*(row.declared for row in earlier), *(each.declared for each in arrived)]
    tag_set_id = next(filter(None, (header.tag_set_id for header in headers)), None)
    place_id = next(filter(None, (header.place_id for header in headers)), None)
    is_accepted = any(row.is_accepted for row in earlier)
    if request.revision > max(o.revision for row in earlier for o, _ in row.seen):
        declarations.reverse()
        tag_set_id, place_id, is_accepted = None, None, False
    # Voiding a duplicate must not take out the copy that counts, once the two turn out to be one request.
    void_ids = {pk for header in headers for pk in header.void_ids} if all(h.void_ids for h in headers) else set()
    header = Header(
        pk,
        user_id,
        former_user_id=headers[0].former_user_id,
        place_id=place_id,
        tag_set_id=tag_set_id,
        token_id=headers[0].token_id,
        is_unclaimed=all(row.header.is_unclaimed and row.header.user_id == user_id for row in earlier)
        and all(each.is_unclaimed for each in arrived),
        declared=_first_declared(declarations),
        void_ids=tuple(sorted(void_ids)),
        is_held=is_impossible(request) and not is_accepted,
    )
    return header, () if tag_set_id else tags


def _first_declared(declarations: Sequence[str]) -> str:
    for billing in declarations:
        if billing != _UNDECLARED:
            return billing
    return _UNDECLARED


def _count(result: Derived, earlier: list[Stored], news: list[Incoming], arrived: list[Incoming]) -> None:
    """Update each upload's receipt: count this request as new or updated instead of duplicate."""
    header = result.header
    if header.is_held and not header.void_ids:
        for counts in _receipts(arrived):
            counts.held += 1
    if not earlier:
        first, *others = _receipts(news)
        first.add_new()
    elif result.tags or (header.declared, header.user_id) != (earlier[0].header.declared, earlier[0].header.user_id):
        others = _receipts(news or arrived[:1])
    else:
        others = _receipts(news) if news and _differs(result, earlier) else []
    for counts in others:
        counts.updated += 1
        counts.duplicate -= 1


def _receipts(incoming: list[Incoming]) -> list[ReceiptCounts]:
    by_chunk = {each.origin.chunk_id: each.counts for each in incoming}
    return [by_chunk[pk] for pk in sorted(by_chunk)]


def _differs(result: Derived, earlier: list[Stored]) -> bool:
    """A resend with lower counts adds an observation and changes nothing. One from another channel is news."""
    before = [observation for row in earlier for observation, _ in row.seen]
    if {o.channel for o in before} != {o.channel for o, _ in result.seen}:
        return True
    return [merged.request for merged in merge(before)] != [result.request]
