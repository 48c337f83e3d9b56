"""OTLP exports for tests, written as JSON and turned into protobuf by the stock library."""

import base64
import io
import itertools
import json
from datetime import UTC, datetime

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ingest.ledger.merge import merge
from ingest.otlp.records import Signal
from ingest.otlp.reduce import JSON, PROTOBUF, reduce_export
from ingest.records import TOKEN_CLASSES, Normalised
from ingest.sources.parts import Skipped
from ingest.sources.reading import reduce_upload
from ingest.sources.registry import normalise

NOON = datetime(2026, 6, 12, 12, tzinfo=UTC)
NOON_NS = int(NOON.timestamp()) * 10**9
TRACE = "0af7651916cd43dd8448eb211c80319c"
SIGNALS = {
    "resourceLogs": (Signal.LOGS, ExportLogsServiceRequest),
    "resourceMetrics": (Signal.METRICS, ExportMetricsServiceRequest),
    "resourceSpans": (Signal.TRACES, ExportTraceServiceRequest),
}
_KINDS = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
_numbers = itertools.count(1)


def pairs(attributes):
    """None leaves an attribute out."""
    return [
        {"key": key, "value": {_KINDS[type(value)]: value}} for key, value in attributes.items() if value is not None
    ]


def span(attributes, name="chat", **fields):
    times = {"startTimeUnixNano": str(NOON_NS - 2 * 10**9), "endTimeUnixNano": str(NOON_NS)}
    ids = {"traceId": TRACE, "spanId": f"{next(_numbers):016x}"}
    return {"name": name, "attributes": pairs(attributes), **ids, **times, **fields}


def event(attributes, **fields):
    return {"timeUnixNano": str(NOON_NS), "attributes": pairs(attributes), **fields}


def chat(changes=None, **fields):
    """By default a new call with 100,000 uncached input tokens, which the shipped prices put at $0.30."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.response.model": "claude-sonnet-4-6",
        "gen_ai.response.id": f"msg_span{next(_numbers)}",
        "gen_ai.usage.input_tokens": 100_000,
        "gen_ai.usage.cache_read.input_tokens": 0,
        "gen_ai.usage.output_tokens": 0,
    }
    return span(attributes | (changes or {}), **fields)


def api_request(changes=None, **fields):
    """The same call as one of Claude Code's events."""
    attributes = {
        "event.name": "api_request",
        "session.id": "session-1",
        "request_id": f"req_event{next(_numbers)}",
        "model": "claude-sonnet-4-6",
        "input_tokens": 100_000,
        "output_tokens": 0,
    }
    return event(attributes | (changes or {}), **fields)


def traces(*spans, scope="shop", resource=None):
    return _export("Spans", "spans", spans, scope, resource)


def logs(*events, scope="shop", resource=None):
    return _export("Logs", "logRecords", events, scope, resource)


def metrics(*items, scope="shop", resource=None):
    return _export("Metrics", "metrics", items, scope, resource)


def _export(kind, key, items, scope, resource):
    scoped = {"scope": {"name": scope}, key: list(items)}
    return {f"resource{kind}": [{"resource": {"attributes": pairs(resource or {})}, f"scope{kind}": [scoped]}]}


def signal_of(export):
    return SIGNALS[next(iter(export))][0]


def encode(export, content_type):
    if content_type == JSON:
        return json.dumps(export).encode()

    def with_base64_ids(fields):
        ids = fields.keys() & {"traceId", "spanId"}
        return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}

    message = SIGNALS[next(iter(export))][1]()
    return ParseDict(json.loads(json.dumps(export), object_hook=with_base64_ids), message).SerializeToString()


def reduced(export, content_type, skipped=None):
    skipped = Skipped() if skipped is None else skipped
    return reduce_export(signal_of(export), encode(export, content_type), content_type, skipped, NOON)


def read(*exports):
    """What the exports say. Both encodings must say the same."""
    found = Normalised()
    for export in exports:
        parts = reduced(export, JSON)
        assert reduced(export, PROTOBUF) == parts
        for content in map(normalise, parts):
            found.observations += content.observations
            found.sessions += content.sessions
            found.totals += content.totals
    return found


def requests_in(*exports):
    return [merged.request for merged in merge(read(*exports).observations)]


def uploaded(content, skipped=None):
    """The parts of a file that is posted to the upload route."""
    content = content.encode() if isinstance(content, str) else content
    return list(reduce_upload(io.BytesIO(content), Skipped() if skipped is None else skipped))


def observations_in(parts):
    return [seen for part in parts for seen in normalise(part).observations]


def counts(request):
    return tuple(getattr(request, name) for name in TOKEN_CLASSES)
