"""The hashes by which a request is found. No Django."""

from collections.abc import Iterable

from xxhash import xxh3_64_intdigest

from ingest.records import Observation
from ingest.sources.keys import PERSONAL, REQUEST, RESPONSE


def names_of(observation: Observation) -> tuple[str, ...]:
    return observation.keys + observation.joins + observation.former_keys


def hash_of(name: str, user_id: int = 0) -> int:
    """A fast hash that fits a bigint. A collision does no harm, because a merge compares the names themselves.

    A personal name has a different hash for each person.
    """
    return xxh3_64_intdigest(name.encode(), user_id if name[0] == PERSONAL else 0) >> 1


def hashes_of(names: Iterable[str], user_id: int) -> set[int]:
    return {hash_of(name, user_id) for name in names}


def all_hashes(observation: Observation, user_id: int) -> tuple[int, ...]:
    """The distinct hashes of its keys and joins. The hash of its first key comes first."""
    return tuple({hash_of(name, user_id): None for name in names_of(observation)})


def hashes_of_both_ids(observation: Observation) -> tuple[int, int] | None:
    """For the usual observation that has a response id, a request id, a join within its session and no other name."""
    keys, joins, session = observation.keys, observation.joins, observation.session
    if len(joins) == 2 and len(keys) == 1 and session and session in joins[1] and not observation.former_keys:
        response, request = keys[0], joins[0]
        if response.startswith(RESPONSE) and request.startswith(REQUEST):
            return hash_of(response), hash_of(request)
    return None
