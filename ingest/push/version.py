"""This client's version."""

from pathlib import Path

import ingest

_PREFIX, _SUFFIX = "spendweb_push-", ".dist-info"


def own_version() -> str:
    """Empty where the client runs from the server's package. importlib.metadata would add a fifth to an idle sync."""
    records = Path(ingest.__file__).parents[1].glob(f"{_PREFIX}*{_SUFFIX}")
    return next((record.name.removeprefix(_PREFIX).removesuffix(_SUFFIX) for record in records), "")


def describe() -> str:
    from importlib import metadata

    return own_version() or f"{metadata.version('spendweb')} (part of the server’s package)"
