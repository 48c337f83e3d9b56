"""Made-up rows in each agent's format, and the way from a file to merged requests without a database."""

import io
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ingest.ledger.merge import merge, merge_facts
from ingest.ledger.remainders import remainders
from ingest.records import TOKEN_CLASSES
from ingest.sources import bundle, registry
from ingest.sources.agents import AGENTS
from ingest.sources.parts import Skipped
from ingest.sources.reading import reduce_upload

START = datetime(2026, 4, 15, 10, tzinfo=UTC)
START_MS = int(START.timestamp() * 1000)
NOW = datetime(2027, 1, 1, tzinfo=UTC)
FOLDER = "/home/dev/shop"


def at(seconds):
    return START + timedelta(seconds=seconds)


def stamp(seconds):
    return at(seconds).isoformat()


def jsonl(*rows):
    return b"".join(row if isinstance(row, bytes) else json.dumps(row).encode() + b"\n" for row in rows)


def counts(request):
    return tuple(getattr(request, name) for name in TOKEN_CLASSES)


def parts_of(content, skipped=None):
    return list(reduce_upload(io.BytesIO(content), Skipped() if skipped is None else skipped))


@dataclass
class Result:
    requests: list
    remainders: list
    sessions: dict
    marks: list
    windows: list
    skipped: dict

    @property
    def counts(self):
        return [counts(request) for request in self.requests]

    @property
    def only(self):
        (request,) = self.requests
        return request


def read(*files):
    skipped = Skipped()
    return digest([part for content in files for part in parts_of(content, skipped)], skipped)


def digest(parts, skipped=None):
    skipped = Skipped() if skipped is None else skipped
    found = [registry.normalise(part, NOW) for part in parts]
    merged = merge(seen for one in found for seen in one.observations)
    requests = sorted((each.request for each in merged), key=lambda request: (request.occurred_at, request.keys))
    sessions, totals, marks = {}, {}, {}
    for one in found:
        for facts in one.sessions:
            sessions[facts.key] = merge_facts(sessions.get(facts.key, facts), facts)
        for total in one.totals:
            totals.setdefault(total.session, []).append(total)
        for mark in one.marks:
            name = mark.started_at, mark.session, mark.kind
            marks[name] = max(marks.get(name, mark), mark, key=lambda each: each.ended_at or each.started_at)
        for reason, count in one.skipped.items():
            skipped.add(reason, count=count)
    left = []
    for key, own in sorted(totals.items()):
        itemised = [request for request in requests if request.session == key]
        left += remainders(sessions[key], own, itemised, totals.get(sessions[key].forked_from, []))
    windows = [window for one in found for window in one.windows]
    return Result(requests, left, sessions, [marks[name] for name in sorted(marks)], windows, skipped)


def claude_row(kind, second=0, **fields):
    context = {"sessionId": "s1", "cwd": FOLDER, "version": "2.1.200", "gitBranch": "main"}
    return {"type": kind, "timestamp": stamp(second), **context, **fields}


def claude_reply(number=1, *, output=100, usage=(), message=(), **fields):
    used = {"input_tokens": 1000, "output_tokens": output, **dict(usage)}
    body = {
        "id": f"msg_{number}",
        "model": "claude-opus-4-6",
        "stop_reason": "end_turn",
        "usage": used,
        **dict(message),
    }
    return claude_row("assistant", **{"second": number, "requestId": f"req_{number}", "message": body, **fields})


def codex_row(kind, second=0, **payload):
    return {"timestamp": stamp(second), "type": kind, "payload": payload}


def codex_start(thread="t1", second=0, **meta):
    start = codex_row("session_meta", second, id=thread, cwd=FOLDER, **meta)
    return jsonl(start, codex_row("turn_context", second, model="gpt-5.5"))


def codex_count(second, total, last, **payload):
    """Takes pairs of input and output."""
    total, last = ({"input_tokens": pair[0], "output_tokens": pair[1]} for pair in (total, last))
    info = {"total_token_usage": total, "last_token_usage": last}
    return codex_row("event_msg", second, type="token_count", info=info, **payload)


def codex_record(second, response_id, last, thread="t1", **usage):
    usage = {"input_tokens": last[0], "output_tokens": last[1], **usage}
    return codex_row("token_usage_record", second, thread_id=thread, response_id=response_id, usage=usage)


def pi_start(**fields):
    return {"type": "session", "id": "p1", "timestamp": stamp(0), "cwd": FOLDER, **fields}


def pi_reply(number=1, **message):
    body = {"role": "assistant", "provider": "anthropic", "model": "claude-opus-4-6", "stopReason": "stop"}
    body |= {"responseId": f"msg_{number:020}", "usage": {"input": 1000, "output": 100}, **message}
    return {"type": "message", "id": f"{number:08}", "parentId": None, "timestamp": stamp(number), "message": body}


def gemini_start(**fields):
    return {"sessionId": "g1", "projectHash": "ab12", "startTime": stamp(0), **fields}


def gemini_reply(number=1, **tokens):
    tokens = {"input": 1000, "output": 100, **tokens}
    return {
        "id": f"m{number}",
        "timestamp": stamp(number),
        "type": "gemini",
        "model": "gemini-2.5-pro",
        "tokens": tokens,
    }


def copilot_event(kind, second=0, **data):
    return {"type": kind, "timestamp": stamp(second), "data": data}


def copilot_start():
    return copilot_event("session.start", sessionId="c1", context={"cwd": FOLDER, "branch": "main"})


def copilot_reply(number=1, **usage):
    usage = {"model": "gpt-5.5", "inputTokens": 1000, "outputTokens": 100, "apiCallId": f"resp_{number}", **usage}
    return copilot_event("session.usage_record", number, usage=usage)


def opencode_reply(number=1, **fields):
    body = {"id": f"m{number}", "role": "assistant", "providerID": "anthropic", "modelID": "claude-opus-4-6"}
    return body | {
        "time": dict.fromkeys(("created", "completed"), START_MS + 1000 * number),
        "tokens": {"input": 1000, "output": 100},
        **fields,
    }


def opencode_export(*messages, **session):
    info = {"id": "o1", "directory": FOLDER, "time": {"created": START_MS}, **session}
    return {"info": info, "messages": [{"info": message, "parts": []} for message in messages]}


def qwen_prompt(second=0):
    return claude_row("user", second, sessionId="q1", version="0.24.4", message={"role": "user", "parts": []})


def qwen_reply(number=1, **event):
    counts = {"input_token_count": 1000, "output_token_count": 100}
    body = {"event.name": "qwen-code.api_response", "response_id": f"resp_{number}", "model": "qwen3-coder-plus"}
    payload = {"uiEvent": body | counts | event}
    return claude_row("system", number, sessionId="q1", version="0.24.4", subtype="ui_telemetry", systemPayload=payload)


def cline_reply(number=1, provider="anthropic", **metrics):
    message = {"id": f"msg_{number}", "role": "assistant", "ts": START_MS + 1000 * number}
    model = {"id": "claude-opus-4-6", "provider": provider}
    return message | {"modelInfo": model, "metrics": {"inputTokens": 1000, "outputTokens": 100, **metrics}}


def cline_file(*messages, session="l1", **origin):
    return {"version": 1, "sessionId": session, "origin": {"version": "3.0.76", **origin}, "messages": list(messages)}


def amp_reply(number=1, **usage):
    usage = {"model": "claude-opus-4-6", "timestamp": stamp(number), "inputTokens": 1000, "outputTokens": 100, **usage}
    return {"role": "assistant", "messageId": number, "usage": usage}


def amp_thread(*messages, **fields):
    repository = {"url": "https://git.example.com/acme/shop", "ref": "refs/heads/main"}
    env = {"initial": {"trees": [{"uri": f"file://{FOLDER}", "repository": repository}]}}
    return {"id": "T-1", "created": START_MS, "env": env, "messages": list(messages), **fields}


def write_files(home, files):
    """Takes each file's path within the home folder, and its bytes or its JSON."""
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def write_database(path, **tables):
    """Takes each table's rows as dicts. A dict or a list in a cell is stored as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        for table, rows in tables.items():
            columns = list(dict.fromkeys(name for row in rows for name in row))
            database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            for row in rows:
                cells = [json.dumps(v) if isinstance(v, dict | list) else v for v in map(row.get, columns)]
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(cells))})", cells)


def laptop_parts(home, skipped=None, **environ):
    """What spendweb-push would send from a home folder, as the server stores it."""
    skipped = Skipped() if skipped is None else skipped
    files = [(agent, path) for agent in AGENTS.values() for path in agent.find(home, environ)]
    return parts_of(b"".join(bundle.write(p for agent, path in files for p in agent.reduce_file(path, skipped))))


def read_laptop(home, **environ):
    skipped = Skipped()
    return digest(laptop_parts(home, skipped, **environ), skipped)


# For each agent whose uploaded file lists requests, the file's rows: two requests of 1,000 input and 100 output tokens.
SAMPLES = {
    "claude-code": [claude_row("user", message={"content": "Hi"}), claude_reply(1), claude_reply(2)],
    "codex": [
        codex_row("session_meta", id="t1", cwd=FOLDER, git={"branch": "main"}),
        codex_row("turn_context", model="gpt-5.5"),
        codex_record(1, "resp_1", (1000, 100)),
        codex_count(1, (1000, 100), (1000, 100)),
        codex_record(2, "resp_2", (1000, 100)),
    ],
    "pi": [pi_start(), pi_reply(1), pi_reply(2)],
    "gemini-cli": [gemini_start(), gemini_reply(1), gemini_reply(2)],
    "copilot-cli": [copilot_start(), copilot_reply(1), copilot_reply(2)],
    "opencode": [opencode_export(opencode_reply(1), opencode_reply(2))],
    "kilo": [opencode_export(opencode_reply(1), opencode_reply(2), version="7.7.9")],
    "qwen-code": [qwen_prompt(), qwen_reply(1), qwen_reply(2)],
    "cline": [cline_file(cline_reply(1), cline_reply(2))],
    "amp": [amp_thread(amp_reply(1), amp_reply(2))],
}
