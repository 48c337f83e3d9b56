"""Decides whose a request is when more than one sender has it.

The first person to send it owns it. What a collector sent without naming a person goes to the person who has it too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.contrib.auth import get_user_model
from msgspec.structs import replace

from ingest.ledger.merge import merge
from ingest.ledger.parsed import Incoming, given_to
from ingest.ledger.tables import Stored
from ingest.records import Observation
from ingest.sources.keys import COLLECTED, PERSONAL, is_personal_session


@dataclass
class Ownership:
    kept: list[Incoming] = field(default_factory=list)  # Each with the person whose request it adds to.
    someone_elses: list[Incoming] = field(default_factory=list)
    claimed: dict[Stored, int] = field(default_factory=dict)  # A collector's requests, with their new owners.


def decide_owners(incoming: Iterable[Incoming], rows: Iterable[Stored]) -> Ownership:
    by_sender = defaultdict[tuple[int, bool], list[Incoming]](list)
    for each in incoming:
        by_sender[each.user_id, each.is_unclaimed].append(each)
    by_owner = defaultdict[int, list[Stored]](list)
    holders = defaultdict[str, set[int]](set)
    for row in rows:
        by_owner[row.owner_id].append(row)
        for observation, _ in row.seen:
            for name in observation.keys + observation.joins:
                holders[name].add(row.owner_id)

    ownership = Ownership()
    for (user_id, is_unclaimed), own in by_sender.items():
        names = (name for each in own for name in each.observation.keys + each.observation.joins)
        others = {pk for name in names if name[0] != PERSONAL for pk in holders.get(name, ())} - {user_id}
        if not others:
            ownership.kept += own
            continue
        has_already = {observation for row in by_owner[user_id] for observation, _ in row.seen}
        ownership.kept += [each for each in own if each.observation in has_already]
        news = [each for each in own if each.observation not in has_already]
        for same, rivals in _same_requests(news, [row for pk in sorted(others) for row in by_owner[pk]]):
            people = [row.owner_id for row in rivals if not row.header.is_unclaimed]
            if not rivals or not (people or is_unclaimed):
                ownership.kept += same
                ownership.claimed.update(dict.fromkeys(rivals, user_id))
            elif people and is_unclaimed:
                ownership.kept += [given_to(each, people[0]) for each in same]
            else:
                ownership.someone_elses += same
    _protect_erased_people(ownership, {user_id for user_id, _ in by_sender})
    return ownership


def _same_requests(incoming: list[Incoming], rows: list[Stored]) -> Iterator[tuple[list[Incoming], list[Stored]]]:
    """The incoming observations by request, each group with the other people's rows of that request."""
    arrivals, holders = defaultdict[Observation, list[Incoming]](list), defaultdict[Observation, list[Stored]](list)
    for each in incoming:
        arrivals[_shared_view(each.observation, each.user_id, is_unclaimed=True)].append(each)
    sent_for_nobody = any(each.is_unclaimed for each in incoming)
    for row in rows:
        for observation, _ in row.seen:
            is_unclaimed = sent_for_nobody or row.header.is_unclaimed
            holders[_shared_view(observation, row.owner_id, is_unclaimed=is_unclaimed)].append(row)
    for request in merge({**holders, **arrivals}):
        if same := [each for view in request.observations for each in arrivals.get(view, ())]:
            yield same, list(dict.fromkeys(row for view in request.observations for row in holders.get(view, ())))


def _shared_view(observation: Observation, user_id: int, *, is_unclaimed: bool) -> Observation:
    """The observation with only the names that mean the same for every person."""
    personal = [PERSONAL] if is_unclaimed else [PERSONAL, COLLECTED]
    if is_personal_session(observation.agent, observation.session):
        personal.append(f"{observation.agent}:{observation.session}:")
    keys = tuple(key for key in observation.keys if not key.startswith(tuple(personal)))
    joins = tuple(join for join in observation.joins if not join.startswith(tuple(personal)))
    return replace(observation, keys=keys or (f"{PERSONAL}{user_id}:{observation.keys[0]}",), joins=joins)


def _protect_erased_people(ownership: Ownership, senders: set[int]) -> None:
    """A collector's copy must not bring back the details that were erased."""
    if recipients := {each.user_id for each in ownership.kept} - senders:
        erased = set(get_user_model().objects.filter(pk__in=recipients, is_erased=True).values_list("pk", flat=True))
        ownership.someone_elses += [each for each in ownership.kept if each.user_id in erased]
        ownership.kept = [each for each in ownership.kept if each.user_id not in erased]
