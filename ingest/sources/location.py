"""Removes what says where a person worked, for folders that they have excluded. Counts and keys stay the same."""

from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ingest.sources.parts import Part

LOCATION_FIELDS = frozenset(("branch", "gitBranch", "project"))  # As the allow-lists spell them.


def without_location(part: Part) -> Part:
    rows = _without_location(msgspec.json.decode(part.rows))
    return replace(part, rows=Raw(msgspec.json.encode(rows)), folder="", remote="")


def _without_location(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_location(inner) for name, inner in value.items() if name not in LOCATION_FIELDS}
    return list(map(_without_location, value)) if isinstance(value, list) else value
