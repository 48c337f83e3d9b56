"""Moves one person's usage to another, a step at a time. Call these under both people's locks."""

from django.db.models import F, Value
from django.db.models.functions import Coalesce

from ingest.ledger import tables
from ingest.ledger.derive import set_apart
from ingest.ledger.hashes import hashes_of
from ingest.ledger.jobs import STEP_REQUESTS
from ingest.ledger.linked import LinkedRequests
from ingest.ledger.models import AgentSession, ExcludedRequest, Place, PlanWindow, Request
from ingest.ledger.observed import pack
from ingest.ledger.sessions import Sessions, combine_sessions, decode_facts
from ingest.ledger.storing import update_observed
from ingest.ledger.tables import Stored
from ingest.ledger.totals import refresh_remainders
from ingest.ledger.valuation import Valuer
from ingest.ledger.write import derive_again
from ingest.records import Counted, Observation, SessionFacts
from ingest.sources.keys import PERSONAL


def move_some(former_id: int, into_id: int) -> int:
    """Returns how many requests it moved, which is 0 once nothing is left.

    Each keeps the former person's id beside its new owner's, so its team, cost centre and billing stay as they were.
    """
    moved = {"user_id": into_id, "former_user_id": Coalesce(F("former_user_id"), Value(former_id))}
    locked = {former_id, into_id}
    Place.objects.filter(user_id=former_id).update(**moved)
    _move_plan_windows(former_id, into_id)
    if AgentSession.objects.filter(user_id=former_id).exists():
        for table in (Request, ExcludedRequest):
            table.objects.filter(user_id=former_id, kind__counted=Counted.REMAINDER).update(**moved)
        refresh_remainders(set(), _move_sessions(former_id, into_id), Valuer.current(), locked)
    for table in (Request, ExcludedRequest):
        own = table.objects.filter(user_id=former_id).order_by("occurred_at")
        if ids := list(own.values_list("pk", flat=True)[:STEP_REQUESTS]):
            twins = _twins(tables.with_ids(pk.bytes for pk in ids), into_id)
            table.objects.filter(pk__in=ids).update(**moved)
            if twins:
                derive_again(tables.with_ids(twins), locked)
            return len(ids)
    return 0


def _move_plan_windows(former_id: int, into_id: int) -> None:
    own = PlanWindow.objects.filter(user_id=former_id)
    for agent, minutes in PlanWindow.objects.filter(user_id=into_id).values_list("agent", "window_minutes"):
        own.filter(agent=agent, window_minutes=minutes).delete()
    own.update(user_id=into_id)


def _move_sessions(former_id: int, into_id: int) -> set[int]:
    """Returns the sessions that both people had. Each keeps its folder, so that no usage changes project."""
    own = AgentSession.objects.filter(user_id=former_id)
    others = AgentSession.objects.filter(user_id=into_id, key__in=own.values("key"))
    kept = {(agent, key): pk for agent, key, pk in others.values_list("agent", "key", "pk")}
    doubles = [each for each in own.filter(key__in={key for _, key in kept}) if (each.agent, each.key) in kept]
    facts = [decode_facts(double.facts) for double in doubles if double.facts]
    Sessions().learn(
        [(into_id, SessionFacts(f.agent, f.key, f.first_at, f.last_at, forked_from=f.forked_from)) for f in facts]
    )
    for double in doubles:
        combine_sessions(double.pk, kept[double.agent, double.key])
    own.update(user_id=into_id)
    return {kept[double.agent, double.key] for double in doubles}


def _twins(rows: list[Stored], into_id: int) -> list[bytes]:
    """The requests that share a personal key with one of the other person's, and so must be derived again.

    Two people may also have used one id for different calls. Then the former person's gets a key of its own.
    """
    linked = LinkedRequests(Valuer.current())
    keys = [key for row in rows for seen, _ in row.seen for key in seen.keys if key[0] == PERSONAL]
    linked.load(hashes_of(keys, into_id) | linked.earlier_hashes(keys, into_id))
    theirs: dict[str, Observation] = {
        key: seen
        for row in linked.rows.values()
        if row.owner_id == into_id
        for seen, _ in row.seen
        for key in seen.keys
    }
    twins = []
    for row in rows:
        rivals = {key: theirs[key] for seen, _ in row.seen for key in seen.keys if key in theirs}
        calls = {(seen.occurred_at, seen.model) for seen, _ in row.seen}
        if others := {key for key, seen in rivals.items() if (seen.occurred_at, seen.model) not in calls}:
            seen = row.seen
            for key in sorted(others):
                seen = [(set_apart(o, key, row.owner_id) if key in o.keys else o, origin) for o, origin in seen]
            update_observed({row.header.id: pack(seen)})
        elif rivals:
            twins.append(row.header.id)
    return twins
