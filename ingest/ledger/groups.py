"""Most observations share no key or join with anything, and so are new requests as they are.

Those that follow each other in a session differ in little but their counts, and are handled as a group.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, groupby, islice
from operator import attrgetter

from ingest.ledger.derive import Derived, new_header
from ingest.ledger.held import is_impossible
from ingest.ledger.observed import pack_compact
from ingest.ledger.parsed import Incoming
from ingest.ledger.sessions import Session, evidence_of
from ingest.ledger.storing import Rows, RowWriter, labels_of
from ingest.records import Billing


class Group:
    """New requests that can share the header of the first."""

    def __init__(self, incoming: list[Incoming], ids: Iterator[bytes]) -> None:
        self._incoming, self._ids = incoming, list(islice(ids, len(incoming)))
        self._requests = [each.observation for each in incoming]
        self.first = _derived(incoming[0], self._ids[0])
        by_time = sorted(self._requests, key=attrgetter("occurred_at"))
        self.earliest_and_latest = by_time[0], by_time[-1]
        self._rows: Rows | None = None

    def links(self) -> dict[int, bytes]:
        return {hashed: pk for each, pk in zip(self._incoming, self._ids, strict=True) for hashed in each.hashes}

    def add_to_receipt(self) -> None:
        counts = self._incoming[0].counts
        counts.add_new(len(self._ids))
        counts.held += len(self._ids) * self.first.header.is_held

    def can_share_header(self, session: Session | None) -> bool:
        """False if the session was erased, or if its sign-ins decide each request's billing by its time."""
        has_evidence = evidence_of(self.first.request, None) is not Billing.UNKNOWN
        return not session or not (session.is_erased or (session.facts.sign_ins and not has_evidence))

    def one_by_one(self) -> list[Derived]:
        return list(map(_derived, self._incoming, self._ids))

    def rows(self, writer: RowWriter) -> Rows:
        if self._rows is None:
            observed = pack_compact(self._requests, self._incoming[0].origin)
            self._rows = writer.pack_alike(self.first.header, self._ids, self._requests, observed)
        return self._rows


def groups_of(lone: Iterable[Incoming], ids: Iterator[bytes]) -> list[Group]:
    return [Group(list(alike), ids) for _, alike in groupby(lone, _group_key)]


def repeated_hashes(hashes: Iterable[Collection[int]]) -> set[int]:
    """The hashes that more than one observation has."""
    return {hashed for hashed, times in Counter(chain.from_iterable(hashes)).items() if times > 1}


def _group_key(each: Incoming) -> tuple[object, ...]:
    """All that a request's header, labels and receipt depend on."""
    seen = each.observation
    return (
        each.origin, each.user_id, each.declared, each.tags, seen.session, seen.remote, seen.project, seen.evidence,
        seen.file_evidence, is_impossible(seen), labels_of(seen),
    )  # fmt: skip


def _derived(each: Incoming, pk: bytes) -> Derived:
    request = each.observation
    header = new_header(pk, each.user_id, request, [each])
    return Derived(header, request, [(request, each.origin)], each.tags)
