"""Application spans over OTLP: in batches for their cost, and singly from many senders for the rate."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.measure import cpu_seconds, expect, lock_waits, p95_ms, say, settle, wait_for_findings
from tests.support.live import Live

BATCH, BATCHES, SENDERS, BUSY_SENDERS = 500, 100, 50, 20
OLDEST = """SELECT extract(epoch FROM clock_timestamp() - min(received_at)) FROM uploads_uploadchunk
    WHERE state = 'waiting'"""
ATTRIBUTES = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.request.model": "claude-sonnet-4-6",
    "gen_ai.response.model": "claude-sonnet-4-6",
    "server.address": "api.example.com",
}
COUNTS = {"input_tokens": 50_000, "cache_read.input_tokens": 45_000, "output_tokens": 700}


def export(count: int) -> bytes:
    request = ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    resource.resource.attributes.add(key="service.name").value.string_value = "benchmark"
    scope = resource.scope_spans.add()
    scope.scope.name = "opentelemetry.instrumentation.genai.anthropic"
    now = time.time_ns()
    for _ in range(count):
        span = scope.spans.add(name="chat", trace_id=os.urandom(16), span_id=os.urandom(8))
        span.start_time_unix_nano, span.end_time_unix_nano = now - 10**9, now
        for key, text in (ATTRIBUTES | {"gen_ai.response.id": f"msg_{os.urandom(12).hex()}"}).items():
            span.attributes.add(key=key).value.string_value = text
        for key, number in COUNTS.items():
            span.attributes.add(key=f"gen_ai.usage.{key}").value.int_value = number
    return request.SerializeToString()


def post(connection: HTTPConnection, token: str, body: bytes) -> int:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/x-protobuf"}
    connection.request("POST", "/v1/traces", body, headers)
    reply = connection.getresponse()
    reply.read()
    return reply.status


def run_batches(live: Live) -> None:
    email = f"spans{time.time_ns()}@example.com"
    token, connection = live.push_token(email), HTTPConnection("127.0.0.1", live.port)
    bodies = [export(BATCH) for _ in range(BATCHES)]
    post(connection, token, export(1))
    settle(live)
    wait_for_findings(live)  # Their next refresh then comes after the batches.
    with live.connect() as database:
        database.execute("CHECKPOINT")  # The first change to each page then costs the most.
    before = cpu_seconds(live)
    expect("Replies", {post(connection, token, body) for body in bodies}, {200})
    settle(live)
    rate = BATCH * BATCHES / (cpu_seconds(live) - before)
    settle(live, findings=True)
    with_findings = BATCH * BATCHES / (cpu_seconds(live) - before)
    measured = live.spend(user=email)["totals"]["measured"]["tokens"]
    expect("Measured tokens", measured, (BATCH * BATCHES + 1) * (COUNTS["input_tokens"] + COUNTS["output_tokens"]))
    say("OTLP spans in batches of 500", f"{rate:,.0f} a CPU-second; {with_findings:,.0f} with their findings")


def run_many_senders(live: Live) -> None:
    """Enough at once to keep both upload workers busy."""
    tokens = [live.push_token(f"batches{number}@example.com") for number in range(BUSY_SENDERS)]
    bodies = [[export(4 * BATCH) for _ in range(BATCHES // BUSY_SENDERS)] for _ in tokens]
    settle(live, findings=True)

    def send(token: str, own: list[bytes]) -> set[int]:
        connection = HTTPConnection("127.0.0.1", live.port)
        return {post(connection, token, body) for body in own}

    with lock_waits(live, f"Waiting for locks, {BUSY_SENDERS} senders of large batches"), ThreadPoolExecutor(4) as pool:
        expect("Replies", set().union(*pool.map(send, tokens, bodies)), {200})
        settle(live)


def run_small_posts(live: Live, rate: int, seconds: int) -> None:
    tokens = [live.push_token(f"sender{number}@example.com") for number in range(SENDERS)]
    settle(live, findings=True)
    before = live.spend()["totals"]["requests"]
    each, start = rate * seconds // SENDERS, time.monotonic() + 1

    def send(number: int) -> list[tuple[int, float]]:
        connection, replies = HTTPConnection("127.0.0.1", live.port), []
        for turn in range(each):
            time.sleep(max(0, start + (turn * SENDERS + number) / rate - time.monotonic()))
            sent = time.monotonic()
            replies.append((post(connection, tokens[number], export(2)), time.monotonic() - sent))
        return replies

    longest_wait = 0.0
    with lock_waits(live, "  Waiting for locks"), ThreadPoolExecutor(SENDERS) as pool, live.connect() as database:
        senders = [pool.submit(send, number) for number in range(SENDERS)]
        while (wait := database.execute(OLDEST).fetchone()[0]) or not all(sender.done() for sender in senders):
            longest_wait = max(longest_wait, float(wait or 0))
            time.sleep(0.1)
        replies = [reply for sender in senders for reply in sender.result()]
    achieved = len(replies) / (time.monotonic() - start)
    refused = sum(status != 200 for status, _ in replies)
    expect("Requests counted", live.spend()["totals"]["requests"] - before, 2 * (len(replies) - refused))
    result = f"{achieved:.0f} a second, {refused} refused, reply p95 {p95_ms([s for _, s in replies]):.0f} ms"
    say(f"Small posts, {rate} a second for {seconds} s", f"{result}, visible within {longest_wait + 0.1:.1f} s")
