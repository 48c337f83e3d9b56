"""Reads a stored chunk into what the ledger takes."""

from collections import Counter
from datetime import datetime

from ingest.ledger.parsed import ParsedChunk
from ingest.records import Normalised
from ingest.sources.registry import normalise
from ingest.uploads.models import UploadChunk
from ingest.uploads.store import parts_of

ERASED = "from before this person's data was erased"


def parse(chunk: UploadChunk) -> tuple[ParsedChunk, Counter[str]]:
    """The chunk's content, and its rows that gave nothing, by reason."""
    day = chunk.received_at.toordinal()
    parsed = ParsedChunk(chunk.user_id, chunk.pk, day, chunk.token_id, chunk.collector_id, chunk.is_unclaimed)
    skipped = Counter[str]()
    for part in parts_of(chunk):
        found = normalise(part, chunk.received_at)
        if chunk.ignored_until:
            found = _after(chunk.ignored_until, found)
        parsed.add(found, part.declared, part.version)
        skipped.update(found.skipped)
    return parsed, skipped


def _after(erased_at: datetime, content: Normalised) -> Normalised:
    observations = [observation for observation in content.observations if observation.occurred_at > erased_at]
    dropped = len(content.observations) - len(observations)
    # The total of a session that began earlier would bring the erased usage back as a remainder.
    old = {(s.agent, s.key) for s in content.sessions if s.first_at and s.first_at <= erased_at}
    return Normalised(
        observations,
        [session for session in content.sessions if (session.agent, session.key) not in old],
        [t for t in content.totals if t.occurred_at > erased_at and (t.agent, t.session) not in old],
        [mark for mark in content.marks if mark.started_at > erased_at],
        [window for window in content.windows if window.read_at > erased_at],
        content.skipped | ({ERASED: dropped} if dropped else {}),
    )
