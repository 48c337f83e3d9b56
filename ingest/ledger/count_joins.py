"""Leaves out the hash of a join by counts until it can be needed. That saves a third of Claude Code's hashes.

A request with both of the provider's ids pairs by its counts only with an observation that has neither. So such joins
are stored from the first time that their session has one of those, and then for its earlier requests too.
"""

from collections.abc import Sequence

from ingest.ledger import tables
from ingest.ledger.hashes import hashes_of, names_of
from ingest.ledger.linked import LinkedRequests
from ingest.ledger.models import AgentSession
from ingest.ledger.parsed import Incoming, ParsedChunk
from ingest.ledger.session_claims import is_shared
from ingest.ledger.sessions import Sessions
from ingest.ledger.tables import Stored
from ingest.ledger.valuation import Valuer
from ingest.records import Observation
from ingest.sources.keys import ISSUED


def add_needed_joins(chunks: list[ParsedChunk], sessions: Sessions, valuer: Valuer) -> None:
    """Call it after `claim_sessions`, which locks everyone who has a copy of these sessions."""
    names = {name for chunk in chunks for name in chunk.session_names()}
    shared = {key for _, key in filter(is_shared, names)}
    whole = (each.observation for chunk in chunks for each in chunk.incoming if not each.lacks_a_hash)
    if new := {o.session for o in whole if o.session in shared and _has_only_counts(o)} - sessions.with_count_joins:
        sessions.with_count_joins |= new
        if ids := [session.id for session in sessions.values() if session.facts.key in new]:
            AgentSession.objects.filter(pk__in=ids).update(has_count_joins=True)
            add_joins_of(tables.requests_in(ids), valuer)
    # The requests of an erased session are stored without it, and could not be found later.
    erased = {session.facts.key for session in sessions.values() if session.is_erased}
    if needed := sessions.with_count_joins | erased | {key for _, key in names if key not in shared}:
        for chunk in chunks:
            for each in chunk.incoming:
                if each.lacks_a_hash and each.observation.session in needed:
                    add_hash(each)
                    chunk.has_more_hashes = True


def add_hash(each: Incoming) -> None:
    each.hashes, each.lacks_a_hash = hashes_of(names_of(each.observation), each.user_id), False


def add_joins_of(rows: Sequence[Stored], valuer: Valuer) -> None:
    """Also call it before requests lose their session, through which they would be found later."""
    linked = LinkedRequests(valuer)
    linked.load(set(), rows)
    linked.relink((), linked.missing_links(rows))


def _has_only_counts(observation: Observation) -> bool:
    has_an_id = any(name.startswith(ISSUED) for name in observation.keys + observation.joins)
    return not has_an_id and any(observation.session in join for join in observation.joins)
