"""Decodes OTLP/protobuf."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric, NumberDataPoint, Sum
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ingest.otlp.records import (
    CUMULATIVE,
    STATUS_ERROR,
    TAG,
    TOKEN_METRIC,
    Record,
    Signal,
    Wanted,
    inheritable,
    series_of,
)
from ingest.otlp.wire import Extent, Wire
from ingest.sources.parts import Refused

Parsed = TypeVar("Parsed", Span, LogRecord, NumberDataPoint, Resource)

MAX_PARSED_BYTES = 256 * 2**10  # A larger record is slimmed first.
# All three signals nest alike: export > resource and its scopes > scope and its records.
RESOURCES, RESOURCE, SCOPES, SCOPE, SCOPE_NAME, RECORDS = 1, 1, 2, 1, 1, 2
READ_FIELDS = {
    kind: {kind.DESCRIPTOR.fields_by_name[name].number for name in names}
    for kind, names in (
        (Span, ("trace_id", "span_id", "name", "start_time_unix_nano", "end_time_unix_nano", "status")),
        (LogRecord, ("time_unix_nano", "observed_time_unix_nano")),
        (NumberDataPoint, ("start_time_unix_nano", "time_unix_nano", "as_double", "as_int")),
        (Resource, ()),
    )
}


def decode(signal: Signal, body: bytes, wanted: Wanted) -> Iterator[Record | None]:
    """The records that may hold usage, and None for each of them that is broken."""
    try:
        yield from _Decoder(body, wanted).records(signal)
    except DecodeError:
        raise Refused(f"The body is not an OTLP {signal} export in protobuf.") from None


class _Decoder:
    def __init__(self, body: bytes, wanted: Wanted) -> None:
        self.wire = Wire(body)
        self.wanted = wanted

    def records(self, signal: Signal) -> Iterator[Record | None]:
        wire, body = self.wire, self.wire.body
        read = {Signal.LOGS: self._log, Signal.METRICS: self._metric, Signal.TRACES: self._span}[signal]
        for resource in wire.children((0, len(body)), RESOURCES):
            context = inheritable(self._read(self._parse(Resource, wire.child(resource, RESOURCE)).attributes, {}))
            for scope in wire.children(resource, SCOPES):
                context["otel.scope"] = wire.text(wire.child(scope, SCOPE), SCOPE_NAME)
                for record in wire.children(scope, RECORDS):
                    # Most of an agent's telemetry is about other things, and need not be parsed to tell.
                    if body.find(b"token", *record) >= 0 or body.find(b"model", *record) >= 0:
                        try:
                            yield from read(record, context)
                        except DecodeError:
                            yield None

    def _span(self, extent: Extent, context: Record) -> Iterator[Record]:
        span = self._parse(Span, extent)
        record = self._read(span.attributes, context)
        record["otel.signal"] = Signal.TRACES
        record["otel.name"] = span.name
        record["otel.span"] = span.span_id[:8].hex()
        record["otel.trace"] = span.trace_id[:16].hex()
        record["otel.start"] = str(span.start_time_unix_nano)
        record["otel.time"] = str(span.end_time_unix_nano)
        if span.status.code == STATUS_ERROR:
            record["otel.failed"] = "true"
        yield record

    def _log(self, extent: Extent, context: Record) -> Iterator[Record]:
        log = self._parse(LogRecord, extent)
        record = self._read(log.attributes, context)
        record["otel.signal"] = Signal.LOGS
        record["otel.time"] = str(log.time_unix_nano or log.observed_time_unix_nano)
        yield record

    def _metric(self, extent: Extent, context: Record) -> Iterator[Record]:
        if self.wire.text(extent, Metric.NAME_FIELD_NUMBER) != TOKEN_METRIC:
            return
        total = self.wire.child(extent, Metric.SUM_FIELD_NUMBER)
        cumulative = self.wire.integer(total, Sum.AGGREGATION_TEMPORALITY_FIELD_NUMBER) == CUMULATIVE
        for place in self.wire.children(total, Sum.DATA_POINTS_FIELD_NUMBER):
            point = self._parse(NumberDataPoint, place)
            record = self._read(point.attributes, context)
            record["otel.signal"] = Signal.METRICS
            record["otel.series"] = series_of((pair.key, _text(pair.value)) for pair in point.attributes)
            record["otel.start"] = str(point.start_time_unix_nano)
            record["otel.time"] = str(point.time_unix_nano)
            record["otel.value"] = str(point.as_int or point.as_double)
            record["otel.cumulative"] = str(cumulative)
            yield record

    def _parse(self, kind: type[Parsed], extent: Extent) -> Parsed:
        start, end = extent
        if end - start <= MAX_PARSED_BYTES:
            try:
                return kind.FromString(self.wire.body[start:end])
            except DecodeError:
                pass  # A prompt cut inside a character is not valid text, but the counts beside it are good.
        return kind.FromString(self.wire.slimmed(extent, READ_FIELDS[kind], kind.ATTRIBUTES_FIELD_NUMBER, self.wanted))

    def _read(self, attributes: Collection[KeyValue], context: Record) -> Record:
        self.wire.spend(len(attributes))
        wanted, record = self.wanted, context.copy()
        for pair in attributes:
            if (name := pair.key) in wanted or name.startswith(TAG):
                value = pair.value
                if text := value.string_value or _text(value):
                    record[name] = text
        return record


def _text(value: AnyValue) -> str:
    if number := value.int_value:
        return str(number)
    kind = value.WhichOneof("value")
    return str(getattr(value, kind)) if kind in ("string_value", "int_value", "double_value", "bool_value") else ""
