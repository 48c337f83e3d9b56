"""Leaves out the hash of a join by counts until it can be needed. That saves a third of Claude Code's hashes.

A request with both of the provider's ids pairs by its counts only with an observation that has neither. So such joins
are stored from the first time that their session has one of those, and then for its earlier requests too.
"""

from collections.abc import Iterable

from ingest.ledger import tables
from ingest.ledger.hashes import all_hashes, hash_of, hashes_of_both_ids
from ingest.ledger.jobs import in_steps
from ingest.ledger.linked import Link, LinkedRequests
from ingest.ledger.models import AgentSession, ExcludedRequest, Request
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
    whole = (each.observation for chunk in chunks for each in chunk.incoming if not each.omits_count_join)
    if new := {o.session for o in whole if o.session in shared and _has_only_counts(o)} - sessions.with_count_joins:
        sessions.with_count_joins |= new
        if ids := [session.id for session in sessions.values() if session.facts.key in new]:
            _add_joins_in(ids, valuer)
    # The requests of an erased session are stored without it, and could not be found later.
    erased = {session.facts.key for session in sessions.values() if session.is_erased}
    if needed := sessions.with_count_joins | erased | {key for _, key in names if key not in shared}:
        for chunk in chunks:
            for each in chunk.incoming:
                if each.omits_count_join and each.observation.session in needed:
                    add_count_join(each)
                    chunk.gained_hashes = True


def add_count_join(each: Incoming) -> None:
    each.hashes, each.omits_count_join = all_hashes(each.observation, each.user_id), False


def count_links(rows: Iterable[Stored]) -> set[Link]:
    """The links that these requests may lack."""
    lone = ((row.seen[0][0], row.header.id) for row in rows if len(row.seen) == 1)
    return {(hash_of(seen.joins[1]), pk) for seen, pk in lone if hashes_of_both_ids(seen)}


def add_joins_of(rows: Iterable[Stored], valuer: Valuer) -> None:
    """Also call it before requests lose their session, through which they would be found later."""
    linked, links = LinkedRequests(valuer), count_links(rows)
    linked.load({hashed for hashed, _ in links})
    linked.relink((), links - linked.links_to(pk for _, pk in links))


def _add_joins_in(session_ids: list[int], valuer: Valuer) -> None:
    AgentSession.objects.filter(pk__in=session_ids).update(has_count_joins=True)
    for table in (Request, ExcludedRequest):
        ids = [pk.bytes for pk in table.objects.filter(session__in=session_ids).values_list("pk", flat=True)]
        for some in in_steps(ids):
            add_joins_of(tables.with_ids(some), valuer)


def _has_only_counts(observation: Observation) -> bool:
    has_an_id = any(name.startswith(ISSUED) for name in observation.keys + observation.joins)
    return not has_an_id and any(observation.session in join for join in observation.joins)
