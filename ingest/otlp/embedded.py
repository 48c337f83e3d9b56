"""Picks single values out of attributes that hold JSON. The rest, which may be a whole reply, is passed over unread."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec
from msgspec import Struct

from ingest.otlp.records import Record
from ingest.sources.decoding import FAILURES

Picked = TypeVar("Picked", bound=Struct)


def pick(text: str | msgspec.Raw, kind: type[Picked]) -> Picked:
    """The fields that `kind` declares, or its defaults where the text is cut short or is something else."""
    try:
        return msgspec.json.decode(text, type=kind)
    except FAILURES:
        return kind()


def present(values: Mapping[str, object]) -> Record:
    """The values that are not None or empty, as attributes."""
    return {name: str(value) for name, value in values.items() if value is not None and value != ""}
