import socket
from contextlib import contextmanager
from decimal import Decimal

import grpc
import pytest
from django.db import OperationalError
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from ingest.ledger.models import Request
from ingest.otlp.records import Signal
from ingest.otlp.reduce import PROTOBUF
from ingest.uploads.digest import digest_waiting
from ingest.uploads.models import Upload
from spendweb.api import otlp_grpc
from spendweb.connectors.otlp_refusals import strangers_were_refused
from tests.factories import bearer, person, sonnet_card
from tests.support.exports import chat, encode, traces

pytestmark = pytest.mark.django_db(transaction=True)  # The server's threads have connections of their own.

BODY = encode(traces(chat()), PROTOBUF)


@contextmanager
def listening():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = otlp_grpc.start("127.0.0.1", port)
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


@pytest.fixture
def address(monkeypatch, settings):
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    monkeypatch.setitem(settings.DATABASES["default"], "CONN_MAX_AGE", 0)
    monkeypatch.setattr(otlp_grpc, "MAX_EXPORT_BYTES", 2**16)
    with listening() as address:
        yield address


@pytest.fixture
def authorization():
    return bearer(person(), billing="metered")["Authorization"]


def export(address, body, authorization, **options):
    with grpc.insecure_channel(address) as channel:
        call = channel.unary_unary(f"/{otlp_grpc.SERVICES[Signal.TRACES]}/Export")
        try:
            return call(body, metadata=[("authorization", authorization)], timeout=30, **options)
        except grpc.RpcError as error:
            return error.code()


def test_the_python_sdks_own_exporters_reach_the_ledger(address, authorization, monkeypatch):
    sonnet_card()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{address}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"authorization={authorization.replace(' ', '%20')}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    session = {"session.id": "grpc-session", "model": "claude-sonnet-4-6"}
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    call = {pair["key"]: next(iter(pair["value"].values())) for pair in chat()["attributes"]}
    tracers.get_tracer("shop").start_span("chat", attributes=call).end()
    loggers.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
    counts = {"input_tokens": 200_000, "output_tokens": 0}
    loggers.get_logger("agent").emit(attributes=session | {"event.name": "api_request"} | counts)
    meters = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())])
    meters.get_meter("agent").create_counter("claude_code.token.usage").add(250_000, session | {"type": "input"})
    for provider in (tracers, loggers, meters):
        provider.shutdown()

    digest_waiting()
    # At $3 a million: the span, the event, and the 50,000 tokens of the metric that no event explains.
    costs = [("estimated", Decimal("0.15")), ("measured", Decimal("0.3")), ("measured", Decimal("0.6"))]
    assert sorted(Request.objects.values_list("column", "cost_usd")) == costs


def test_each_fault_has_the_status_that_tells_an_exporter_whether_to_retry(address, authorization, monkeypatch, caplog):
    bad_count = encode(traces(chat({"gen_ai.usage.input_tokens": -1})), PROTOBUF)
    assert ExportTraceServiceResponse.FromString(
        export(address, bad_count, authorization)
    ).partial_success.rejected_spans
    assert export(address, BODY, "Bearer unknown") is grpc.StatusCode.UNAUTHENTICATED
    assert strangers_were_refused()
    assert export(address, BODY[:-5], authorization) is grpc.StatusCode.INVALID_ARGUMENT
    too_large = export(address, bytes(2**17), authorization, compression=grpc.Compression.Gzip)
    assert too_large is grpc.StatusCode.RESOURCE_EXHAUSTED

    for error, code in ((OperationalError, grpc.StatusCode.UNAVAILABLE), (KeyError, grpc.StatusCode.INTERNAL)):

        def fail(*_, error=error):
            raise error("sk-planted" + "-secret")

        monkeypatch.setattr(otlp_grpc, "take_export", fail)
        assert export(address, BODY, authorization) is code
    assert "KeyError in an export" in caplog.text
    assert "sk-planted-secret" not in caplog.text
    refusals = set(Upload.objects.exclude(refusal="").values_list("refusal", flat=True))
    assert refusals == {"The body is not an OTLP traces export in protobuf.", otlp_grpc.NOT_RECEIVED}


def test_a_port_that_is_in_use_is_not_shared(address):
    with pytest.raises(RuntimeError):
        otlp_grpc.start("127.0.0.1", int(address.rpartition(":")[2]))
