"""Works out a chunk's requests on the guess that the ledger has none of them yet. That needs no lock.

The guess holds for most of a backfill. Where it does not, the result is dropped.
"""

from copy import copy

from ingest.ledger.derive import derive
from ingest.ledger.groups import groups_of, repeated_hashes
from ingest.ledger.linked import NewLinks
from ingest.ledger.models import RequestKey
from ingest.ledger.parsed import Incoming, ParsedChunk
from ingest.ledger.storing import RowWriter, new_ids
from ingest.ledger.valuation import Valuer

SAMPLES = 10


class NewRequests:
    def __init__(self, chunk: ParsedChunk, valuer: Valuer) -> None:
        self._chunk, self.writer, ids = chunk, RowWriter(valuer), new_ids()
        chunk.session_names()  # This fills a cache, so that the write does less under the lock.
        shared = repeated_hashes([each.hashes for each in chunk.incoming])
        lone, contested = list[Incoming](), list[Incoming]()
        for each in chunk.incoming:
            (lone if shared.isdisjoint(each.hashes) else contested).append(each)
        self.groups = groups_of(lone, ids)
        for group in self.groups:
            group.rows(self.writer)
        before = copy(chunk.counts)
        self.merged = derive(chunk.user_id, contested, [], (), ids)
        self._counts = copy(chunk.counts)
        vars(chunk.counts).update(vars(before))
        for merged in self.merged:
            self.writer.prepare(merged)
        lone_links: dict[int, bytes] = {}
        for group in self.groups:
            lone_links |= group.links()
        self.links = NewLinks(lone_links, [link for each in self.merged for link in each.links()])

    def still_apply(self, chunks: list[ParsedChunk], valuer: Valuer) -> bool:
        """Whether the write has just this chunk, as it was, and the same prices."""
        chunk = self._chunk
        return len(chunks) == 1 and chunks[0] is chunk and not chunk.gained_hashes and valuer is self.writer.valuer

    def add_to_receipt(self) -> None:
        vars(self._chunk.counts).update(vars(self._counts))


def guess_new(chunk: ParsedChunk) -> NewRequests | None:
    """None where one of a few samples is stored, as in a file that has grown."""
    samples = chunk.incoming[:: len(chunk.incoming) // SAMPLES + 1]
    is_known = RequestKey.objects.filter(pk__in=[hashed for each in samples for hashed in each.hashes]).exists()
    return None if is_known else NewRequests(chunk, Valuer.current())
