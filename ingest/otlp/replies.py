"""The bodies that the specification asks a receiver to answer with."""

from collections.abc import Callable

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from ingest.otlp.records import Signal
from ingest.otlp.reduce import JSON
from ingest.sources.parts import Skipped

RPC_CODES = {
    400: code_pb2.INVALID_ARGUMENT,
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    405: code_pb2.UNIMPLEMENTED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    415: code_pb2.INVALID_ARGUMENT,
    429: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
_RESPONSES: dict[Signal, tuple[Callable[..., Message], str]] = {
    Signal.LOGS: (ExportLogsServiceResponse, "rejected_log_records"),
    Signal.METRICS: (ExportMetricsServiceResponse, "rejected_data_points"),
    Signal.TRACES: (ExportTraceServiceResponse, "rejected_spans"),
}


def accepted(signal: Signal, skipped: Skipped, content_type: str) -> bytes:
    """Full success leaves `partial_success` unset."""
    if not skipped:
        return b"{}" if content_type == JSON else b""
    response, counter = _RESPONSES[signal]
    reasons = "; ".join(f"{reason} ({skip.count})" for reason, skip in skipped.items())
    partial = {counter: sum(skip.count for skip in skipped.values()), "error_message": f"Rejected: {reasons}."}
    return _encoded(response(partial_success=partial), content_type)


def refused(http_status: int, message: str, content_type: str) -> bytes:
    return _encoded(Status(code=RPC_CODES.get(http_status, code_pb2.INTERNAL), message=message), content_type)


def _encoded(message: Message, content_type: str) -> bytes:
    return MessageToJson(message, indent=None).encode() if content_type == JSON else message.SerializeToString()
