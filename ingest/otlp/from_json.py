"""Decodes OTLP/JSON. The stock protobuf parser is twenty times slower, and misreads its hexadecimal ids."""

import re
from collections.abc import Callable, Iterator

import msgspec
from msgspec import Raw, Struct, field

from ingest.otlp.records import (
    CUMULATIVE,
    MAX_VALUE_BYTES,
    STATUS_ERROR,
    TOKEN_METRIC,
    Record,
    Signal,
    Wanted,
    check_elements,
    inheritable,
    series_of,
    size_limit,
)
from ingest.sources.parts import Refused

Number = int | float | str | None  # 64-bit integers come quoted or bare.

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
MAY_HOLD_USAGE = re.compile(rb"token|model")
# The first half of a surrogate pair, or the second, without the other.
LONE_SURROGATE = re.compile(rb"\\u(?:[dD][89abAB]..(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]..\\u)[dD][c-fC-F]..)")


class Message(Struct, rename="camel", frozen=True, gc=False):
    pass


class Value(Message, frozen=True):
    string_value: str | None = None
    int_value: Number = None
    double_value: Number = None
    bool_value: bool | None = None


class Pair(Message, frozen=True):
    key: str = ""
    value: Raw = Raw(b"{}")  # Read only if the key is wanted.


class Attributed(Message, frozen=True):
    attributes: tuple[Pair, ...] | None = None


class Status(Message, frozen=True):
    code: Number = None


class Span(Attributed, frozen=True):
    trace_id: str = ""
    span_id: str = ""
    name: str = ""
    start_time_unix_nano: Number = None
    end_time_unix_nano: Number = None
    status: Status | None = None


class Log(Attributed, frozen=True):
    time_unix_nano: Number = None
    observed_time_unix_nano: Number = None


class Point(Attributed, frozen=True):
    start_time_unix_nano: Number = None
    time_unix_nano: Number = None
    as_double: Number = None
    as_int: Number = None


class Sum(Message, frozen=True):
    data_points: tuple[Point, ...] = ()
    aggregation_temporality: Number = None


class Metric(Message, frozen=True):
    name: str = ""
    sum: Sum | None = None


class Scope(Message, frozen=True):
    name: str = ""


class Scoped(Message, frozen=True):
    scope: Scope | None = None
    spans: tuple[Raw, ...] | None = None
    log_records: tuple[Raw, ...] | None = None
    metrics: tuple[Raw, ...] | None = None


class Resourced(Message, frozen=True):
    resource: Attributed | None = None
    scope_spans: tuple[Scoped, ...] | None = None
    scope_logs: tuple[Scoped, ...] | None = None
    scope_metrics: tuple[Scoped, ...] | None = None


class Export(Message, frozen=True):
    resource_spans: tuple[Resourced, ...] | None = None
    resource_logs: tuple[Resourced, ...] | None = None
    resource_metrics: tuple[Resourced, ...] | None = None
    # Unknown fields are ignored, so these spellings would be acknowledged and lost.
    misspelt_spans: Raw = field(default=Raw(), name="resource_spans")
    misspelt_logs: Raw = field(default=Raw(), name="resource_logs")
    misspelt_metrics: Raw = field(default=Raw(), name="resource_metrics")


_export = msgspec.json.Decoder(Export).decode
_span = msgspec.json.Decoder(Span).decode
_log = msgspec.json.Decoder(Log).decode
_metric = msgspec.json.Decoder(Metric).decode
_value = msgspec.json.Decoder(Value | None).decode


def decode(body: bytes, wanted: Wanted) -> Iterator[Record | None]:
    """The records that may hold usage, and None for each of them that is broken."""
    export = _parse(body)
    for resourced in (*(export.resource_spans or ()), *(export.resource_logs or ()), *(export.resource_metrics or ())):
        try:
            context = inheritable(_read(resourced.resource or Attributed(), {}, wanted))
        except UNREADABLE:
            raise Refused("A resource attribute of the export is not an OTLP value.") from None
        for scoped in (*(resourced.scope_spans or ()), *(resourced.scope_logs or ()), *(resourced.scope_metrics or ())):
            context["otel.scope"] = scoped.scope.name[:MAX_VALUE_BYTES] if scoped.scope else ""
            yield from _each(scoped.spans, _read_span, context, wanted)
            yield from _each(scoped.log_records, _read_log, context, wanted)
            yield from _each(scoped.metrics, _read_metric, context, wanted)


def _parse(body: bytes) -> Export:
    check_elements(body.count(b",") + body.count(b"{"))
    try:
        try:
            export = _export(body)
        except msgspec.DecodeError:
            export = _export(_without_lone_surrogates(body))
    except RecursionError:
        raise Refused("The export is nested too deeply.") from None
    except UNREADABLE:
        raise Refused("The export is cut off, or is not OTLP in JSON.") from None
    if len(export.misspelt_spans) or len(export.misspelt_logs) or len(export.misspelt_metrics):
        raise Refused("OTLP in JSON spells its keys in lowerCamelCase, such as resourceSpans.")
    return export


def _without_lone_surrogates(body: bytes) -> bytearray:
    """Node.js writes one where it cuts text inside an emoji, and msgspec refuses it even in a field that it skips."""
    mended = bytearray(body)
    for found, match in enumerate(LONE_SURROGATE.finditer(body)):
        check_elements(found)
        mended[match.start() + 2] = ord("0")
    return mended


def _each(
    items: tuple[Raw, ...] | None,
    read: Callable[[Raw, Record, Wanted], Iterator[Record]],
    context: Record,
    wanted: Wanted,
) -> Iterator[Record | None]:
    for item in items or ():
        if MAY_HOLD_USAGE.search(item):
            try:
                yield from read(item, context, wanted)
            except UNREADABLE:
                yield None


def _read_span(raw: Raw, context: Record, wanted: Wanted) -> Iterator[Record]:
    span = _span(raw)
    record = _read(span, context, wanted)
    record["otel.signal"] = Signal.TRACES
    record["otel.name"] = span.name
    record["otel.span"] = span.span_id[:16].lower()
    record["otel.trace"] = span.trace_id[:32].lower()
    record["otel.start"] = str(span.start_time_unix_nano or 0)
    record["otel.time"] = str(span.end_time_unix_nano or 0)
    if span.status and span.status.code in (STATUS_ERROR, "STATUS_CODE_ERROR"):
        record["otel.failed"] = "true"
    yield record


def _read_log(raw: Raw, context: Record, wanted: Wanted) -> Iterator[Record]:
    log = _log(raw)
    record = _read(log, context, wanted)
    record["otel.signal"] = Signal.LOGS
    time = log.observed_time_unix_nano if log.time_unix_nano in (None, 0, "0") else log.time_unix_nano
    record["otel.time"] = str(time or 0)
    yield record


def _read_metric(raw: Raw, context: Record, wanted: Wanted) -> Iterator[Record]:
    metric = _metric(raw)
    if metric.name != TOKEN_METRIC or metric.sum is None:
        return
    cumulative = metric.sum.aggregation_temporality in (CUMULATIVE, "AGGREGATION_TEMPORALITY_CUMULATIVE")
    for point in metric.sum.data_points:
        record = _read(point, context, wanted)
        record["otel.signal"] = Signal.METRICS
        record["otel.series"] = series_of(
            (pair.key, _text(pair.value)) for pair in point.attributes or () if len(pair.value) <= MAX_VALUE_BYTES
        )
        record["otel.start"] = str(point.start_time_unix_nano or 0)
        record["otel.time"] = str(point.time_unix_nano or 0)
        record["otel.value"] = str(point.as_int or point.as_double or 0)
        record["otel.cumulative"] = str(cumulative)
        yield record


def _read(message: Attributed, context: Record, wanted: Wanted) -> Record:
    record = context.copy()
    for pair in message.attributes or ():
        if len(pair.value) <= size_limit(pair.key, wanted) and (text := _text(pair.value)):
            record[pair.key] = text
    return record


def _text(raw: Raw) -> str:
    value = _value(raw)
    if value is None:
        return ""
    for scalar in (value.string_value, value.int_value, value.double_value, value.bool_value):
        if scalar is not None:
            return str(scalar)
    return ""
