import gzip
from contextlib import closing
from decimal import Decimal
from http.client import HTTPConnection

import pytest
from django.db import OperationalError
from django.utils import timezone
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from ingest.ledger.models import Request
from ingest.otlp.reduce import JSON, PROTOBUF
from ingest.uploads.digest import digest_waiting
from ingest.uploads.models import Upload
from spendweb.accounts.models import Token
from spendweb.api import otlp
from spendweb.connectors.otlp_refusals import DEAD_TOKEN, strangers_were_refused
from tests.factories import bearer, person
from tests.support.exports import api_request, chat, encode, logs, span, traces

both = pytest.mark.parametrize("content_type", [JSON, PROTOBUF])


@pytest.fixture
def post(client, db):
    headers = bearer(person())

    def post(body, content_type=JSON, path="/v1/traces", **more):
        body = encode(body, content_type) if isinstance(body, dict) else body
        return client.post(path, body, content_type, headers=headers | more)

    return post


def status_of(reply):
    if reply["Content-Type"] == JSON:
        return reply.status_code, reply.json()["code"]
    return reply.status_code, Status.FromString(reply.content).code


def refusals():
    return list(Upload.objects.exclude(refusal="").values_list("user__email", "refusal"))


def owners():
    digest_waiting()
    return sorted(Request.objects.values_list("user__email", flat=True))


@pytest.mark.parametrize(("content_type", "empty"), [(JSON, b"{}"), (PROTOBUF, b"")])
def test_success_is_an_empty_reply_in_the_requests_own_type(post, content_type, empty):
    reply = post(traces(chat()), content_type, Accept="text/csv")
    assert (reply.status_code, reply["Content-Type"], reply.content) == (200, content_type, empty)
    assert owners() == ["ann@example.com"]


def test_a_charset_and_gzip_are_taken(post):
    body = gzip.compress(encode(logs(api_request()), JSON))
    assert post(body, f"{JSON}; charset=utf-8", "/v1/logs", **{"Content-Encoding": "gzip"}).status_code == 200
    assert owners() == ["ann@example.com"]


@both
def test_an_export_without_usage_succeeds_and_stores_nothing(post, content_type):
    assert post(traces(span({"http.route": "/"})), content_type).status_code == 200
    assert not Upload.objects.exists()


def test_rejected_records_are_counted_and_the_rest_is_kept(post):
    export = traces(chat(), chat({"gen_ai.usage.output_tokens": -1}), chat(endTimeUnixNano=str(2**62)))
    partial = ExportTraceServiceResponse.FromString(post(export, PROTOBUF).content).partial_success
    assert partial.rejected_spans == 2
    assert "negative" in partial.error_message and "a day ahead" in partial.error_message
    reply = post(logs(api_request({"input_tokens": -1})), path="/v1/logs")
    assert reply.json()["partialSuccess"]["rejectedLogRecords"] == "1"
    assert owners() == ["ann@example.com"]


@both
def test_an_undecodable_body_is_refused_and_noted_once(post, content_type):
    for _ in range(2):
        assert status_of(post(b"\xff secret", content_type)) == (400, code_pb2.INVALID_ARGUMENT)
    [(sender, reason)] = refusals()
    assert sender == "ann@example.com" and "OTLP" in reason and "secret" not in reason


def test_other_types_encodings_and_methods_are_refused(post, client):
    assert status_of(post(b"{}", "text/plain")) == (415, code_pb2.INVALID_ARGUMENT)
    assert status_of(post(b"{}", **{"Content-Encoding": "snappy"})) == (415, code_pb2.INVALID_ARGUMENT)
    assert status_of(client.get("/v1/logs", headers=bearer(person()))) == (405, code_pb2.UNIMPLEMENTED)


def test_a_bomb_is_refused_at_the_limit(post):
    reply = post(gzip.compress(b" " * 2**20) * 1000, **{"Content-Encoding": "gzip"})
    assert status_of(reply) == (413, code_pb2.RESOURCE_EXHAUSTED)
    assert "32 MiB" in reply.json()["message"]
    assert post(b"{}" + b" " * 3 * 2**20).status_code == 200  # It gave up its turn.


def test_a_large_export_is_told_to_come_back_while_another_is_held(post, monkeypatch):
    monkeypatch.setattr(otlp, "TURN_SECONDS", 0)
    with otlp._holding_large:
        reply = post(b"{}" + b" " * 3 * 2**20)
        assert (status_of(reply), reply["Retry-After"]) == ((503, code_pb2.UNAVAILABLE), "5")
        assert post(traces(chat())).status_code == 200


@both
def test_a_stranger_is_refused_and_fills_no_table(post, content_type):
    assert not strangers_were_refused()
    assert status_of(post(traces(chat()), content_type, Authorization="")) == (401, code_pb2.UNAUTHENTICATED)
    assert strangers_were_refused() and not Upload.objects.exists()


def test_a_revoked_token_is_noted_under_its_owner(post):
    Token.objects.update(revoked_at=timezone.now())
    assert status_of(post(traces(chat()))) == (401, code_pb2.UNAUTHENTICATED)
    assert refusals() == [("ann@example.com", DEAD_TOKEN)]


def test_the_rate_limit_says_when_to_retry(post, settings):
    settings.TOKEN_CALLS_PER_MINUTE = 0
    reply = post(traces(chat()), PROTOBUF)
    assert status_of(reply) == (429, code_pb2.RESOURCE_EXHAUSTED)
    assert 0 < int(reply["Retry-After"]) <= 60
    assert "rate limit" in refusals()[0][1]


@pytest.mark.parametrize("step", ["spendweb.accounts.tokens.authenticate", "spendweb.receiving.store_upload"])
def test_an_outage_is_one_that_exporters_retry(post, monkeypatch, step):
    def away(*_, **__):
        raise OperationalError

    monkeypatch.setattr(step, away)
    reply = post(traces(chat()), PROTOBUF)
    assert (status_of(reply), reply["Retry-After"]) == ((503, code_pb2.UNAVAILABLE), "5")


def test_a_fault_of_ours_is_a_status_and_logs_no_content(post, monkeypatch, caplog):
    monkeypatch.setattr("spendweb.api.otlp_exports.reduce_export", lambda signal, body, *_: int(body))
    assert status_of(post(b"planted-" + b"secret")) == (500, code_pb2.INTERNAL)
    assert "ValueError" in caplog.text and "planted-secret" not in caplog.text


def test_only_a_collector_token_may_name_other_people(post):
    def export():
        return traces(chat({"user.email": "Bo@example.com"}), chat())

    post(export())
    assert owners() == ["ann@example.com"] * 2
    post(export(), **bearer(person("collector@example.com"), is_collector=True))
    assert owners() == ["ann@example.com"] * 2 + ["bo@example.com", "collector@example.com"]


def test_a_call_that_a_collector_sent_for_nobody_goes_to_whoever_reports_it_next(post):
    collector, call = bearer(person("collector@example.com"), is_collector=True), {"gen_ai.response.id": "msg_1"}
    post(traces(chat(call), chat({"gen_ai.response.id": "msg_2"})), **collector)
    assert owners() == ["collector@example.com"] * 2
    post(traces(chat(call)))
    post(traces(chat({"gen_ai.response.id": "msg_2", "user.email": "bo@example.com"})), **collector)
    assert owners() == ["ann@example.com", "bo@example.com"]


def test_an_authorization_header_that_the_exporter_did_not_decode_is_accepted(post):
    encoded = bearer(person("bo@example.com"))["Authorization"].replace(" ", "%20")
    assert (post(traces(chat()), Authorization=encoded).status_code, owners()) == (200, ["bo@example.com"])


def test_a_host_that_is_not_allowed_is_refused(post, settings):
    settings.ALLOWED_HOSTS = ["spend.example.com"]
    assert (post(traces(chat())).status_code, owners()) == (400, [])


def test_a_chunked_body_survives_the_real_server(live):
    token, body = live.push_token("chunked@example.com"), encode(traces(chat()), JSON)
    reply = live.send("POST", "/v1/traces", token, {"Content-Type": JSON}, content=iter((body[:50], body[50:])))
    assert reply.request.headers["Transfer-Encoding"] == "chunked"
    assert Decimal(live.spend(token)["totals"]["measured"]["usd"]) == Decimal("0.3")


def test_a_sender_far_over_the_limit_still_gets_its_refusal(live):
    headers = {"Authorization": f"Bearer {live.push_token('large@example.com')}", "Content-Type": PROTOBUF}
    with closing(HTTPConnection("127.0.0.1", live.port)) as connection:  # It writes everything before it reads.
        connection.request("POST", "/v1/traces", bytes(70 * 2**20), headers)
        assert connection.getresponse().status == 413


def test_the_python_sdks_own_exporters_reach_the_report(live, monkeypatch):
    token, session = live.push_token("sdk@example.com"), {"session.id": "sdk-session", "model": "claude-sonnet-4-6"}
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", live.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{token}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    resource = Resource({"spendweb.project": "sdk-shop"})

    tracers = TracerProvider(resource=resource)
    tracers.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(compression=Compression.Gzip)))
    call = {pair["key"]: next(iter(pair["value"].values())) for pair in chat()["attributes"]}
    tracers.get_tracer("shop").start_span("chat", attributes=call).end()
    loggers = LoggerProvider(resource=resource)
    loggers.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
    loggers.get_logger("agent").emit(
        attributes=session | {"event.name": "api_request", "input_tokens": 200_000, "output_tokens": 0}
    )
    meters = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())], resource)
    meters.get_meter("agent").create_counter("claude_code.token.usage").add(250_000, session | {"type": "input"})
    for provider in (tracers, loggers, meters):
        provider.shutdown()

    # At $3 a million: the span's 100,000, the event's 200,000, and the 50,000 of the metric that no event explains.
    [row] = live.spend(token, group_by="project")["rows"]
    assert (row["project"], row["requests"]) == ("sdk-shop", 2)
    assert (Decimal(row["measured"]["usd"]), Decimal(row["estimated"]["usd"])) == (Decimal("0.9"), Decimal("0.15"))
