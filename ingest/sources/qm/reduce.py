"""QM's allow-list, applied to its export as CSV or as JSON lines."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.otlp.rows import email_address
from ingest.sources.base import Fields
from ingest.sources.batching import parts_by_person
from ingest.sources.decoding import BAD_COUNT, FAILURES, RowReader
from ingest.sources.parts import Part, Skipped
from ingest.sources.tables import read_table, whole_number
from ingest.sources.values import Allowed, Count, EpochMs, Id, Model, Total, Usd, fitting
from spendweb.sheets import Row

NAME, VERSION = "qm", 1
REQUIRED = ("id", "session_id", "model", "created_at", "usage_json")
COLUMNS = dict.fromkeys((*REQUIRED, "turn_seq", "step", "scope_label", "transport_model"), ())
NO_ID = "has no id or no time"
MAX_SEQUENCE = 2**31

Sequence = Annotated[int, Meta(ge=-1, le=MAX_SEQUENCE)]


class Usage(Allowed, rename="camel"):
    input: Count | None = None
    output: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    total_tokens: Total | None = None
    cost_usd: Usd | None = None


class Request(Allowed):
    id: Id = ""
    session_id: Id = ""
    turn_seq: Sequence | None = None
    step: Sequence | None = None
    model: Model = ""
    transport_model: Model | None = None
    created_at: EpochMs = 0
    usage: Usage | None = None


class _Exported(Request):
    scope_label: str | None = None
    usage_json: str | Usage | None = None


_decode_usage = msgspec.json.Decoder(Usage | None, strict=False).decode


def recognises(fields: Fields) -> bool:
    return "usage_json" in fields and "session_id" in fields


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    return parts_by_person(_requests(RowReader(_Exported).rows(lines, skipped), skipped), NAME, VERSION)


def reduce_csv(data: bytes, skipped: Skipped) -> Iterator[Part]:
    return parts_by_person(_requests(read_table(data, COLUMNS, REQUIRED, _from_cells), skipped), NAME, VERSION)


def _from_cells(row: Row) -> tuple[int, _Exported]:
    if "e+" in row.text("created_at").lower():
        raise row.error("created_at", "was rounded by a spreadsheet. Upload the file as psql wrote it")
    return row.line, _Exported(
        id=fitting(row.text("id"), Id),
        session_id=fitting(row.text("session_id"), Id),
        turn_seq=whole_number(row, "turn_seq", -1, MAX_SEQUENCE),
        step=whole_number(row, "step", -1, MAX_SEQUENCE),
        model=fitting(row.text("model", 256), Model),
        transport_model=fitting(row.text("transport_model", 256), Model) or None,
        created_at=whole_number(row, "created_at", 0, 10**14) or 0,
        scope_label=row.text("scope_label", 400),
        usage_json=row.text("usage_json", 4096),
    )


def _requests(rows: Iterable[tuple[int, _Exported]], skipped: Skipped) -> Iterator[tuple[str, Request]]:
    for line, row in rows:
        if not (row.id and row.created_at):
            skipped.add(NO_ID, line)
            continue
        try:
            usage = _decode_usage(row.usage_json or "null") if isinstance(row.usage_json, str) else row.usage_json
        except FAILURES:
            skipped.add(BAD_COUNT, line)
            continue
        scope, _, person = (row.scope_label or "").partition(":")
        kept = {name: getattr(row, name) for name in Request.__struct_fields__} | {"usage": usage}
        yield email_address(person) if scope.lower() == "personal" else "", Request(**kept)
