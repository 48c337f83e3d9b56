"""Every telemetry reader, and which of them a record belongs to."""

from functools import lru_cache
from itertools import chain

from ingest.otlp.records import MAX_VALUE_BYTES, Record, Signal, Wanted
from ingest.otlp.rows import EMAIL, Reader, Row
from ingest.sources.agents import AGENTS
from ingest.sources.applications import telemetry as applications
from ingest.sources.litellm import telemetry as litellm

# Applications come last, and get the spans that no other reader owns.
READERS = (*(agent.telemetry for agent in AGENTS.values() if agent.telemetry), litellm.READER, applications.READER)
ROWS = tuple(row for reader in READERS for row in reader.rows)

MAX_EMBEDDED_BYTES = 4 * 2**20


def _wanted() -> Wanted:
    plain = {EMAIL, "service.name"}
    for reader in READERS:
        plain.update(reader.attributes(), reader.consults, chain(*reader.spellings.values()), [reader.marker])
    limits = {name: MAX_VALUE_BYTES for name in plain if name and not name.startswith("otel.")}
    return limits | {name: MAX_EMBEDDED_BYTES for reader in READERS for name in reader.embedded}


WANTED = _wanted()
_BY_SIGNAL = {signal.value: tuple(row for row in ROWS if row.signal is signal) for signal in Signal}
_SPAN_ROWS = {reader: tuple(row for row in reader.rows if row.signal is Signal.TRACES) for reader in READERS}
_MARKED = tuple(reader for reader in READERS if reader.marker)


def row_type(record: Record) -> type[Row] | None:
    """The kind of row that a record makes, if it holds usage. Its reader may add attributes to the record."""
    if (signal := record["otel.signal"]) == Signal.TRACES:
        for reader in _MARKED:
            if reader.marker in record:
                break
        else:
            reader = _owner(record["otel.scope"], record.get("service.name", ""))
        reader.prepare(record)
        candidates = _SPAN_ROWS[reader]
    else:
        candidates = _BY_SIGNAL[signal]
    for row in candidates:
        if row.holds_usage(record):
            return row
    return None


@lru_cache(maxsize=256)
def _owner(scope: str, service: str) -> Reader:
    return next(reader for reader in READERS if reader.owns_spans(scope, service))
