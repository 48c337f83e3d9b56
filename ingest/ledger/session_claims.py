"""A session that a collector sent without naming a person belongs, whole, to the person who has it too."""

from ingest.ledger.linked import reserve
from ingest.ledger.lock import also_lock
from ingest.ledger.models import Request
from ingest.ledger.parsed import ParsedChunk
from ingest.ledger.sessions import AgentKey, Session, Sessions, combine_sessions
from ingest.sources.keys import is_personal_session

SHORTEST_UNIQUE_ID = 16  # A script may call its sessions "1" and "2".


def is_shared(name: AgentKey) -> bool:
    """Whether two senders who use this id mean the same session."""
    return len(name[1]) >= SHORTEST_UNIQUE_ID and not is_personal_session(*name)


def claim_sessions(chunks: list[ParsedChunk], sessions: Sessions, locked: set[int]) -> list[ParsedChunk]:
    """Lock everyone who has a copy of these sessions, and give a collector's copies to their people.

    Returns the chunks, with a collector's split likewise.
    """
    mentioned = [(chunk, chunk.session_names()) for chunk in chunks]
    sessions.load(name for _, names in mentioned for name in names)
    shared = [(chunk, set(filter(is_shared, names))) for chunk, names in mentioned]
    if unseen := {name for _, names in shared for name in names if not sessions.copies.get(name)}:
        reserve(f"session:{agent}:{key}" for agent, key in unseen)
        sessions.load(unseen, again=True)

    while people := {copy.user_id for name, copy in sessions.items() if is_shared(name[1:])} - locked:
        also_lock(people)
        locked |= people
        sessions.load({name for _, names in shared for name in names}, again=True)

    owners: dict[int, dict[AgentKey, int]] = {}
    for chunk, name, copy in _counterparts(shared, sessions):
        if chunk.is_unclaimed:
            owners.setdefault(id(chunk), {})[name] = copy.user_id
        elif copy in sessions.copies[name]:
            _take_over(copy, chunk.user_id, sessions)
    return [share for c in chunks for share in (c.by_owner(owners[id(c)]) if id(c) in owners else [c])]


def _counterparts(
    shared: list[tuple[ParsedChunk, set[AgentKey]]], sessions: Sessions
) -> list[tuple[ParsedChunk, AgentKey, Session]]:
    """For a collector's chunk, a person's copy of each session. For a person's chunk, the collectors' copies."""
    found = []
    for chunk, names in shared:
        for name in names:
            others = [s for s in sessions.copies.get(name, ()) if s.user_id != chunk.user_id and not s.is_erased]
            wanted = [session for session in others if session.is_unclaimed != chunk.is_unclaimed]
            found += [(chunk, name, session) for session in (wanted[:1] if chunk.is_unclaimed else wanted)]
    return found


def _take_over(copy: Session, user_id: int, sessions: Sessions) -> None:
    name = (copy.facts.agent, copy.facts.key)
    sessions.learn([(user_id, copy.facts)])
    own = sessions[user_id, *name]
    if own.is_erased:
        return
    # The sums that retention left cannot be derived again, as the other requests now will be.
    Request.objects.filter(session_id=copy.id, observed=b"").update(user_id=user_id, is_unclaimed=False)
    combine_sessions(copy.id, own.id)
    sessions.copies[name].remove(copy)
    del sessions[copy.user_id, *name]
    sessions.claimed[own.id] = user_id
    sessions.moved.add(own.id)
    sessions.changed.add(own.id)
