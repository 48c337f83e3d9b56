"""Adds parsed chunks to the ledger. docs/architecture.md says what the order of arrival decides; nothing else does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from ingest.ledger.count_joins import add_needed_joins
from ingest.ledger.hashes import hashes_of
from ingest.ledger.new_requests import NewRequests
from ingest.ledger.parsed import ParsedChunk
from ingest.ledger.requests import RequestUpdate
from ingest.ledger.session_claims import claim_sessions, is_shared
from ingest.ledger.sessions import SessionName, Sessions
from ingest.ledger.tables import Stored
from ingest.ledger.timeline import save_marks, save_windows
from ingest.ledger.totals import refresh_remainders, save_totals
from ingest.ledger.valuation import Valuer
from ingest.records import SessionFacts


def write(chunks: list[ParsedChunk], new: NewRequests | None = None) -> None:
    """Call it inside `write_for` with the chunks' people. Each chunk's counts then say what became of it."""
    valuer, locked = Valuer.current(), {chunk.user_id for chunk in chunks}
    for batch in _without_rivals(chunks):
        sessions = Sessions()
        batch = claim_sessions(batch, sessions, locked)
        add_needed_joins(batch, sessions, valuer)
        update = RequestUpdate(sessions, valuer, locked)
        if not (new and update.accept(new, batch)):
            update.match(batch)
        _learn_sessions(batch, update, sessions)
        touched = update.save()
        refresh_remainders(touched | sessions.changed, save_totals(batch, sessions), valuer, locked)
        save_marks(batch, sessions)
        save_windows(batch)


def derive_again(rows: Iterable[Stored], locked: set[int]) -> None:
    """Merge stored requests with their neighbours once more. Call it inside `write_for` with these people."""
    valuer = Valuer.current()
    refresh_remainders(RequestUpdate(Sessions(), valuer, locked).save(rows), set(), valuer, locked)


def _learn_sessions(chunks: list[ParsedChunk], update: RequestUpdate, sessions: Sessions) -> None:
    """From what the chunks say of their sessions, and from the requests that name one."""
    requests = [(each.user_id, each.observation) for each in update.contested]
    requests += [(each.header.user_id, observation) for each in update.new for observation, _ in each.seen]
    requests += [(group.first.header.user_id, seen) for group in update.groups for seen in group.earliest_and_latest]
    requests += [(row.owner_id, observation) for row in update.claimed for observation, _ in row.seen]
    times = defaultdict[SessionName, list[datetime]](list)
    projects = set()
    for user_id, request in requests:
        if request.session:
            times[user_id, request.agent, request.session].append(request.occurred_at)
            if request.project:
                projects.add((user_id, request.agent, request.session, request.project))
    news = [(chunk.user_id, facts) for chunk in chunks for facts in chunk.sessions]
    news += [(user_id, SessionFacts(agent, key, min(at), max(at))) for (user_id, agent, key), at in times.items()]
    news += [(user_id, SessionFacts(agent, key, project=project)) for user_id, agent, key, project in projects]
    named = {(c.user_id, total.agent, total.session) for c in chunks for total in c.totals}
    named |= {(c.user_id, mark.agent, mark.session) for c in chunks for mark in c.marks}
    news += [(user_id, SessionFacts(agent, key)) for user_id, agent, key in named]
    sessions.learn(news, ((c.user_id, *name) for c in chunks if c.is_unclaimed for name in c.session_names()))


def _without_rivals(chunks: list[ParsedChunk]) -> Iterator[list[ParsedChunk]]:
    """Split where two people name one request or session, so that the first is stored before the second is read."""
    if len({chunk.user_id for chunk in chunks}) == 1:
        yield chunks
        return
    batch: list[ParsedChunk] = []
    senders: dict[int, int] = {}
    for chunk in chunks:
        hashes = hashes_of((key for _, key in filter(is_shared, chunk.session_names())), 0)
        hashes.update(*(each.hashes for each in chunk.incoming))
        if any(senders.get(hashed, chunk.user_id) != chunk.user_id for hashed in hashes):
            yield batch
            batch, senders = [], {}
        batch.append(chunk)
        senders.update(dict.fromkeys(hashes, chunk.user_id))
    yield batch
