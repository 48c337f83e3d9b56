"""The agent sessions that one write touches: their facts, and what those mean for their requests."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import connection
from msgspec import msgpack

from ingest.ledger.merge import merge_facts
from ingest.ledger.models import AgentSession, ExcludedRequest, Request
from ingest.ledger.projects import Where, place_ids
from ingest.records import Billing, Observation, SessionFacts

AgentKey = tuple[str, str]  # An agent, and its own id of a session.
SessionName = tuple[int, str, str]  # The same with the user before them.

START_UP = timedelta(minutes=10)  # A new process may make side calls this long before its first turn.

decode_facts = msgpack.Decoder(SessionFacts).decode

UPSERT = """
INSERT INTO ledger_agentsession
    (user_id, agent, key, place_id, is_unclaimed, has_count_joins, first_at, last_at, client_version, forked_from,
     parent, facts)
SELECT * FROM unnest(%s::int8[], %s::text[], %s::text[], %s::int8[], %s::bool[], %s::bool[], %s::timestamptz[],
                     %s::timestamptz[], %s::text[], %s::text[], %s::text[], %s::bytea[])
ON CONFLICT (key, agent, user_id) DO UPDATE SET
    place_id = excluded.place_id, is_unclaimed = excluded.is_unclaimed, first_at = excluded.first_at,
    last_at = excluded.last_at, client_version = excluded.client_version, forked_from = excluded.forked_from,
    parent = excluded.parent, facts = excluded.facts
RETURNING user_id, agent, key, id
"""


@dataclass
class Session:
    id: int
    user_id: int
    place_id: int | None
    facts: SessionFacts
    is_unclaimed: bool = False
    is_erased: bool = False  # Only its id is left, so that another copy of it brings nothing back.

    def sign_in_at(self, at: datetime) -> Billing:
        """A session's only sign-in covers all of it. A second one leaves the time before it as it was."""
        if len(self.facts.sign_ins) == 1:
            return self.facts.sign_ins[0]
        starts = sorted((since, billing) for billing, since in self.facts.sign_in_times)
        return starts[0][1] if len(starts) > 1 and at < starts[1][0] - START_UP else Billing.UNKNOWN

    @property
    def sign_ins(self) -> object:
        """All that `sign_in_at` depends on."""
        return self.facts.sign_ins, self.facts.sign_in_times if len(self.facts.sign_ins) > 1 else ()


def evidence_of(request: Observation, session: Session | None) -> Billing:
    """A request's best evidence of billing: its own, else its file's, else its session's."""
    if request.evidence is not Billing.UNKNOWN:
        return request.evidence
    if request.file_evidence is Billing.UNKNOWN and session and session.facts.sign_ins:
        return session.sign_in_at(request.occurred_at)
    return request.file_evidence


class Sessions(dict[SessionName, Session]):
    def __init__(self) -> None:
        self.copies: dict[AgentKey, list[Session]] = defaultdict(list)  # Every person's, the first sender's first.
        self.changed: set[int] = set()
        self.moved: set[int] = set()  # Those with a new place, sign-in or owner, whose stored requests must follow.
        self.claimed: dict[int, int] = {}  # Those that took over a collector's requests, each with its owner.
        self.with_count_joins: set[str] = set()  # By key. See `count_joins.py`.
        self._loaded: set[str] = set()

    def load(self, names: Iterable[AgentKey], *, again: bool = False) -> None:
        keys = {key for _, key in names} - (set() if again else self._loaded)
        if not keys:
            return
        self._loaded |= keys
        for name in [name for name in self.copies if name[1] in keys] if again else ():
            for session in self.copies.pop(name):
                del self[session.user_id, *name]
        with connection.cursor() as cursor:
            cursor.execute(
                """SELECT id, user_id, agent, key, place_id, is_unclaimed, has_count_joins, facts
                FROM ledger_agentsession WHERE key = ANY(%s) ORDER BY id""",
                [list(keys)],
            )
            for pk, user_id, agent, key, place_id, is_unclaimed, has_count_joins, packed in cursor.fetchall():
                if has_count_joins:
                    self.with_count_joins.add(key)
                facts = decode_facts(packed) if packed else SessionFacts(agent, key)
                self[user_id, agent, key] = session = Session(pk, user_id, place_id, facts, is_unclaimed, not packed)
                self.copies[agent, key].append(session)

    def learn(self, news: list[tuple[int, SessionFacts]], unclaimed: Iterable[SessionName] = ()) -> None:
        """Merge in what each user's uploads say, making the sessions that are new."""
        self.load((facts.agent, facts.key) for _, facts in news)
        merged: dict[SessionName, SessionFacts] = {}
        for user_id, facts in news:
            name = (user_id, facts.agent, facts.key)
            if name not in self or not self[name].is_erased:
                known = merged.get(name) or (self[name].facts if name in self else None)
                merged[name] = merge_facts(known, facts) if known else facts
        changed = {name: facts for name, facts in merged.items() if name not in self or self[name].facts != facts}

        unplaced = {
            name: where
            for name, facts in changed.items()
            if (where := _where(name[0], facts)) and (name not in self or where != _where(name[0], self[name].facts))
        }
        # Every sighting of a folder with a remote counts, also where it is not the session's first.
        sightings = {Where(user_id, f.folder, f.remote, "") for user_id, f in news if f.folder and f.remote}
        places = place_ids({*unplaced.values(), *sightings})
        unclaimed = set(unclaimed)
        for name, facts in changed.items():
            if name not in self:
                self[name] = Session(0, name[0], None, facts, name in unclaimed)
                self.copies[name[1:]].append(self[name])
            session = self[name]
            before = (session.place_id, session.sign_ins)
            session.facts, session.is_unclaimed = facts, session.is_unclaimed and name in unclaimed
            session.place_id = places[unplaced[name]] if name in unplaced else session.place_id
            if session.id and before != (session.place_id, session.sign_ins):
                self.moved.add(session.id)
        if changed:
            self._save(list(changed))

    def _save(self, names: list[SessionName]) -> None:
        rows = []
        for name in names:
            session, facts = self[name], self[name].facts
            copies = (facts.first_at, facts.last_at, facts.client_version, facts.forked_from, facts.parent)
            flags = (session.is_unclaimed, facts.key in self.with_count_joins)
            rows.append((*name, session.place_id, *flags, *copies, msgpack.encode(facts)))
        with connection.cursor() as cursor:
            cursor.execute(UPSERT, [list(column) for column in zip(*rows, strict=True)])
            for user_id, agent, key, pk in cursor.fetchall():
                self[user_id, agent, key].id = pk
                self.changed.add(pk)


def combine_sessions(double_id: int, into_id: int) -> None:
    """Make one session of two people's copies of it. The requests keep their owners."""
    for table in (Request, ExcludedRequest):
        table.objects.filter(session_id=double_id).update(session_id=into_id)
    with connection.cursor() as cursor:
        cursor.execute(
            """INSERT INTO ledger_runningtotal AS t (session_id, key, tokens, total, chunk_id, token_id)
            SELECT %s, key, tokens, total, chunk_id, token_id FROM ledger_runningtotal WHERE session_id = %s
            ON CONFLICT (session_id, key) DO UPDATE
            SET tokens = excluded.tokens, total = excluded.total, chunk_id = excluded.chunk_id
            WHERE excluded.tokens > t.tokens""",
            [into_id, double_id],
        )
        cursor.execute(
            """INSERT INTO ledger_sessionmark (session_id, kind, started_at, ended_at)
            SELECT %s, kind, started_at, ended_at FROM ledger_sessionmark WHERE session_id = %s
            ON CONFLICT DO NOTHING""",
            [into_id, double_id],
        )
    AgentSession.objects.filter(pk=double_id).delete()


def _where(user_id: int, facts: SessionFacts) -> Where | None:
    where = Where(user_id, facts.folder, facts.remote, facts.project)
    return where if any(where[1:]) else None
