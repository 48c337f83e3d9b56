"""Works out a chunk's requests on the guess that the ledger has none of them yet. That needs no lock.

The guess holds for most of a backfill. Where it does not, the result is dropped.
"""

from collections import Counter
from copy import copy
from itertools import chain

from ingest.ledger.derive import derive
from ingest.ledger.linked import NewLinks
from ingest.ledger.models import RequestKey
from ingest.ledger.parsed import Incoming, ParsedChunk
from ingest.ledger.runs import runs_of
from ingest.ledger.storing import RowWriter, new_ids
from ingest.ledger.valuation import Valuer

SAMPLES = 10


class NewRequests:
    def __init__(self, chunk: ParsedChunk, valuer: Valuer) -> None:
        self._chunk, self.writer, ids = chunk, RowWriter(valuer), new_ids()
        uses = Counter(chain.from_iterable([each.hashes for each in chunk.incoming]))
        repeated = {hashed for hashed, times in uses.items() if times > 1}
        lone, contested = list[Incoming](), list[Incoming]()
        for each in chunk.incoming:
            (lone if repeated.isdisjoint(each.hashes) else contested).append(each)
        self.runs = runs_of(lone, ids)
        for run in self.runs:
            run.rows(self.writer)
        before = copy(chunk.counts)
        self.merged = derive(chunk.user_id, contested, [], (), ids)
        self._counts = copy(chunk.counts)
        vars(chunk.counts).update(vars(before))
        links = [run.links() for run in self.runs] + [each.links() for each in self.merged]
        self.links = NewLinks(list(chain.from_iterable(links)))

    def are_of(self, chunks: list[ParsedChunk], valuer: Valuer) -> bool:
        """Whether the write has just this chunk, as it was, and the same prices."""
        chunk = self._chunk
        return len(chunks) == 1 and chunks[0] is chunk and not chunk.has_more_hashes and valuer is self.writer.valuer

    def add_to_receipt(self) -> None:
        vars(self._chunk.counts).update(vars(self._counts))


def guess_new(chunk: ParsedChunk) -> NewRequests | None:
    """None where one of a few samples is stored, as in a file that has grown."""
    samples = chunk.incoming[:: len(chunk.incoming) // SAMPLES + 1]
    is_known = RequestKey.objects.filter(pk__in=[hashed for each in samples for hashed in each.hashes]).exists()
    return None if is_known else NewRequests(chunk, Valuer.current())
