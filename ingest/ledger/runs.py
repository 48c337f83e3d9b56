"""Most observations share no key or join with anything, and so are new requests as they are.

Those that follow each other in a session differ in little but their counts, and are handled together.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import attrgetter

from ingest.ledger.derive import Derived
from ingest.ledger.held import is_impossible
from ingest.ledger.linked import Link
from ingest.ledger.observed import pack_rest
from ingest.ledger.parsed import Incoming
from ingest.ledger.sessions import Session, evidence_of
from ingest.ledger.storing import Rows, RowWriter
from ingest.ledger.tables import Header
from ingest.records import Billing, Observation

# All that a request's header and its receipt depend on.
_OF_OBSERVATION = ("agent", "session", "remote", "project", "evidence", "file_evidence")
_ALIKE = attrgetter("origin", "user_id", "declared", "tags", *(f"observation.{name}" for name in _OF_OBSERVATION))


class Run:
    """New requests that can share the header of the first."""

    def __init__(self, incoming: list[Incoming], ids: Iterator[bytes]) -> None:
        self._incoming, self._ids = incoming, list(islice(ids, len(incoming)))
        self.first = _derived(incoming[0], self._ids[0])
        self._rows: Rows | None = None

    def ends(self) -> tuple[Observation, Observation]:
        """The earliest and the latest."""
        by_time = sorted([each.observation for each in self._incoming], key=attrgetter("occurred_at"))
        return by_time[0], by_time[-1]

    def links(self) -> list[Link]:
        return [(hashed, pk) for each, pk in zip(self._incoming, self._ids, strict=True) for hashed in each.hashes]

    def add_to_receipt(self) -> None:
        counts = self._incoming[0].counts
        counts.add_new(len(self._ids))
        counts.held += len(self._ids) * self.first.header.is_held

    def holds_in(self, session: Session | None) -> bool:
        """Not where the session's sign-ins decide by time, or where the rows cannot point at it."""
        has_evidence = evidence_of(self.first.request, None) is not Billing.UNKNOWN
        return not session or not (session.is_erased or (session.facts.sign_ins and not has_evidence))

    def one_by_one(self) -> list[Derived]:
        return list(map(_derived, self._incoming, self._ids))

    def rows(self, writer: RowWriter) -> Rows:
        if self._rows is None:
            header, pack_own = self.first.header, writer.pack_own
            own = zip(self._incoming, self._ids, strict=True)
            packed = [pack_own(pk, header, e.observation, pack_rest(e.observation, e.origin)) for e, pk in own]
            self._rows = Rows(header, packed)
        return self._rows


def runs_of(lone: Iterable[Incoming], ids: Iterator[bytes]) -> list[Run]:
    return [Run(list(alike), ids) for _, alike in groupby(lone, lambda e: (_ALIKE(e), is_impossible(e.observation)))]


def _derived(each: Incoming, pk: bytes) -> Derived:
    request = each.observation
    header = Header(pk, each.user_id, token_id=each.token_id, is_unclaimed=each.is_unclaimed, declared=each.declared)
    header.evidence, header.is_held = evidence_of(request, None), is_impossible(request)
    return Derived(header, request, [(request, each.origin)], each.tags)
