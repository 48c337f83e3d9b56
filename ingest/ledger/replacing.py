"""Decides which observations a request keeps when more arrive. No Django.

Observations normally add up. One replaces another only by a recount, a revision, a restated export or a newer reader.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from ingest.ledger.observed import Origin, Seen
from ingest.records import Observation
from ingest.sources.keys import USAGE_RECORD


def updated(
    stored: dict[Observation, Origin], incoming: Sequence[Seen], recounted: Collection[int]
) -> tuple[dict[Observation, Origin], set[Observation]]:
    """The observations to keep, and the incoming ones that reuse the id of another call."""
    seen = {observation: origin for observation, origin in stored.items() if origin.chunk_id not in recounted}
    calls = defaultdict[tuple[str, int], set[tuple[datetime, str]]](set)
    for observation in seen:
        if observation.keys[0].startswith(USAGE_RECORD):
            calls[observation.keys[0], observation.revision].add((observation.occurred_at, observation.model))
    conflicts = set()
    for observation, origin in incoming:
        if observation.keys[0].startswith(USAGE_RECORD):
            call = (observation.occurred_at, observation.model)
            known = calls[observation.keys[0], observation.revision]
            if known and call not in known:
                conflicts.add(observation)
                continue
            known.add(call)
        earlier = seen.get(observation) or stored.get(observation)
        if earlier is None:
            seen[observation] = origin
        # A later day's chunk is kept for longer. Within a day, following each resend would only rewrite rows.
        elif recounted or earlier.day < origin.day or earlier.version < origin.version or observation.restates:
            first = min(earlier.first_chunk_id, origin.chunk_id)
            version = max(earlier.version, origin.version)
            seen[observation] = Origin(origin.chunk_id, origin.day, version, 0 if first == origin.chunk_id else first)
    return _latest_revisions(_newest_readings(seen)), conflicts


def _latest_revisions(seen: dict[Observation, Origin]) -> dict[Observation, Origin]:
    if not any(observation.revision or observation.restates for observation in seen):
        return seen
    ranks = {o: (o.revision, origin.chunk_id if o.restates else 0) for o, origin in seen.items()}
    latest: dict[tuple[str, str, str], tuple[int, int]] = {}
    for o, rank in ranks.items():
        view = (o.keys[0], o.channel, o.instrument)
        latest[view] = max(rank, latest.get(view, rank))
    return {o: origin for o, origin in seen.items() if ranks[o] == latest[o.keys[0], o.channel, o.instrument]}


def _newest_readings(seen: dict[Observation, Origin]) -> dict[Observation, Origin]:
    """Leave out what an older allow-list or reader made of the same row."""
    if len({origin.version for origin in seen.values()}) == 1 and not any(o.former_keys for o in seen):
        return seen
    newest: dict[tuple[str, str, str, bool], int] = {}
    renamed: set[tuple[str, str, str]] = set()
    for o, origin in seen.items():
        for key in o.keys:
            row = (key, o.channel, o.session, o.copied)
            newest[row] = max(origin.version, newest.get(row, 0))
        renamed.update((key, o.channel, o.session) for key in o.former_keys if key not in o.keys)
    current = {key for o in seen if o.former_keys for key in o.keys}

    def is_outdated(o: Observation, origin: Origin) -> bool:
        if any(origin.version < newest[key, o.channel, o.session, o.copied] for key in o.keys):
            return True
        return current.isdisjoint(o.keys) and any((key, o.channel, o.session) in renamed for key in o.keys)

    return {o: origin for o, origin in seen.items() if not is_outdated(o, origin)}
