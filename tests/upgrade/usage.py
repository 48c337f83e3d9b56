"""The made-up usage in format-1.zip. A request has 100,000 input tokens and costs $0.30, unless it says otherwise."""

import json
from datetime import datetime

from tests.support.usage import usage_record

MODEL = "claude-sonnet-4-6"
RECORDS = [
    usage_record("upper", project="git@git.example.com:Acme/Shop.git"),
    usage_record("lower", project="https://git.example.com/scm/acme/shop"),
    usage_record("first", project="first"),
    usage_record("huge", tokens={"input": 10**9}),
]


def transcript(name):
    reply = {"id": f"msg_{name}", "model": MODEL, "stop_reason": "end_turn"}
    row = {"type": "assistant", "uuid": name, "sessionId": _session(name), "cwd": "/src/docs", "gitBranch": "fix"}
    row |= {"timestamp": "2026-06-12T12:00:00Z", "requestId": f"req_{name}"}
    return json.dumps(row | {"message": reply | {"usage": {"input_tokens": 100_000, "output_tokens": 0}}}) + "\n"


def event(name):
    facts = {"event.name": "api_request", "session.id": _session(name), "request_id": f"req_{name}", "model": MODEL}
    record = {"timeUnixNano": _nanos("2026-06-12T12:00:00Z")}
    record["attributes"] = _attributes(facts | {"input_tokens": "100000", "output_tokens": "0"})
    return _export("Logs", "com.anthropic.claude_code.events", {"logRecords": [record]})


def _metric(until, tokens):
    point = {"startTimeUnixNano": _nanos("2026-06-30T10:00:00Z"), "timeUnixNano": _nanos(until), "asDouble": tokens}
    point["attributes"] = _attributes({"session.id": _session("metrics"), "model": MODEL, "type": "input"})
    total = {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": [point]}
    return _export(
        "Metrics", "com.anthropic.claude_code", {"metrics": [{"name": "claude_code.token.usage", "sum": total}]}
    )


def _export(signal, scope, content):
    resource = {"attributes": _attributes({"service.name": "claude-code"})}
    return {f"resource{signal}": [{"resource": resource, f"scope{signal}": [{"scope": {"name": scope}, **content}]}]}


def _attributes(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def _nanos(time):
    return str(int(datetime.fromisoformat(time).timestamp()) * 10**9)


def _session(name):
    return f"a-made-up-session-{name}"


METRICS = [_metric("2026-06-30T11:00:00Z", 100_000), _metric("2026-07-01T09:00:00Z", 110_000)]
