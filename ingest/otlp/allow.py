"""Applies the allow-lists: turns decoded records into rows that hold only allowed values of limited size."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import msgspec
from msgspec import inspect, structs

from ingest.otlp.records import MAX_RECORDS, TAG, Record
from ingest.otlp.rows import EMAIL, TAGS, Row, email_address
from ingest.sources.dates import IMPOSSIBLE_DATE
from ingest.sources.decoding import BAD_COUNT
from ingest.sources.parts import Skipped, TooLarge
from ingest.sources.remotes import MAX_REMOTE_LENGTH, host_and_path
from ingest.sources.values import EARLIEST, LATEST_AHEAD
from ingest.tags import usable_tags

BROKEN_RECORD = "not a valid OTLP record"
REMOTE = "vcs.repository.url.full"
NULLS = frozenset(("null", "None", "undefined", "NaN", "nan"))  # How exporters write a count that they do not have.

Addressed = tuple[str, Row]  # With the email address that the record names, if any.

_remote = lru_cache(maxsize=256)(host_and_path)


def allowed_rows(
    records: Iterable[Record | None],
    row_type: Callable[[Record], type[Row] | None],
    skipped: Skipped,
    now: datetime,
    line: int | None = None,
) -> Iterator[Addressed]:
    """The records that hold usage. Those that cannot be used are reported in `skipped`, and the others are ignored."""
    latest = now + LATEST_AHEAD
    for count, record in enumerate(records, 1):
        if count > MAX_RECORDS:
            raise TooLarge(f"The export has more than {MAX_RECORDS:,} records of model calls. Send smaller batches.")
        if record is None:
            skipped.add(BROKEN_RECORD, line)
        elif (kind := row_type(record)) is None:
            continue
        elif (row := _row(record, kind)) is None:
            skipped.add(BAD_COUNT, line)
        elif not EARLIEST <= row.at <= latest:
            skipped.add(IMPOSSIBLE_DATE, line)
        else:
            yield email_address(record[EMAIL]) if EMAIL in record else "", row


def _row(record: Record, kind: type[Row]) -> Row | None:
    """None if a count is bad. Any other attribute that does not fit is left out, because the usage is still real."""
    if REMOTE in record:
        record[REMOTE] = _remote(record[REMOTE][: MAX_REMOTE_LENGTH + 1])
    record.pop(TAGS, None)
    try:
        row = msgspec.convert(record, kind, strict=False)
    except msgspec.ValidationError:
        if not _remove_misfits(record, kind):
            return None
        row = msgspec.convert(record, kind, strict=False)
    if TAG in "".join(record):  # Much faster than a loop, and most records have no tags.
        row.tags = usable_tags({name[len(TAG) :]: value for name, value in record.items() if name.startswith(TAG)})
    for name in kind.required_counts:
        if record.get(name, "null") in NULLS:
            row.count_is_absent = True
    return row


def _remove_misfits(record: Record, kind: type[Row]) -> bool:
    for name, value_type, is_count in _fields(kind):
        if name in record:
            try:
                msgspec.convert(record[name], value_type, strict=False)
            except msgspec.ValidationError:
                if is_count and record[name] not in NULLS:
                    return False
                del record[name]
    return True


@cache
def _fields(kind: type[Row]) -> list[tuple[str, Any, bool]]:
    def is_count(field: structs.FieldInfo) -> bool:
        info = inspect.type_info(field.type)
        members = info.types if isinstance(info, inspect.UnionType) else (info,)
        return isinstance(members[0], inspect.IntType) and not field.name.endswith("_ns")

    return [(field.encode_name, field.type, is_count(field)) for field in structs.fields(kind)]
