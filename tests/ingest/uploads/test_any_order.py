"""Whatever the order, repetition and split of the same deliveries, concurrent workers build the same ledger."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ingest.ledger import rollups
from ingest.ledger.models import KIND_FIELDS, AgentSession, Link, Request, RequestKey
from ingest.otlp.reduce import JSON
from ingest.records import Billing
from ingest.sources.parts import Skipped
from ingest.sources.reading import reduce_upload
from ingest.uploads.digest import digest_waiting
from ingest.uploads.models import UploadChunk
from ingest.uploads.store import store_upload
from tests.factories import JUNE, observations_of, person, sonnet_card
from tests.support import exports

MODEL = "claude-sonnet-4-6"


def reply(number, session, output=100, stop="end_turn", folder="/src/shop", **fields):
    usage = {"input_tokens": 1000 * number, "output_tokens": output}
    message = {"id": f"msg_{number}", "model": MODEL, "stop_reason": stop, "usage": usage}
    at = (JUNE + timedelta(minutes=10 * number)).isoformat()
    row = {"type": "assistant", "uuid": f"u{number}", "sessionId": session, "cwd": folder, "timestamp": at}
    return row | {"requestId": f"req_{number}", "message": message} | fields


def cost_state(session, input_tokens, output_tokens):
    usage = {MODEL: {"inputTokens": input_tokens, "outputTokens": output_tokens}}
    return {"type": "cost-state", "sessionId": session, "startTime": int(JUNE.timestamp() * 1000), "modelUsage": usage}


def transcript(*rows):
    return list(reduce_upload(io.BytesIO("".join(json.dumps(row) + "\n" for row in rows).encode()), Skipped()))


def logged(number, session, with_id=True):
    attributes = {"session.id": session, "input_tokens": 1000 * number, "output_tokens": 100}
    event = exports.api_request(attributes | {"request_id": f"req_{number}" if with_id else None})
    return exports.reduced(exports.logs(event), JSON)


def deliveries():
    """Calls 1 to 8 have 1,000 to 8,000 input tokens and 100 output tokens each. 4 and 7 are only in running totals."""
    key = {"type": "api-request-route", "provider": "firstParty", "credential": "key", "sessionId": "main"}
    copies = [reply(number, "fork", requestSessionId="main") for number in (1, 2)]
    span = exports.traces(exports.chat({"gen_ai.usage.input_tokens": 8000, "gen_ai.usage.output_tokens": 100}))
    declared = [
        transcript(key, reply(1, "main"), reply(2, "main", output=1, stop=None)),
        transcript(key, reply(1, "main"), reply(2, "main"), cost_state("main", 15_000, 500)),
        transcript(reply(3, "main", output=2, stop=None, folder="/src/shop/docs", isSidechain=True, agentId="a1")),
        transcript(*copies, reply(6, "fork"), cost_state("fork", 28_000, 700)),
        [replace(part, remote="git.example.com/acme/shop") for part in transcript(reply(6, "fork"))],
        logged(1, "main"),
        logged(2, "main", with_id=False),
        logged(3, "main"),
        logged(5, "main"),
        exports.reduced(span, JSON),
    ]
    return [[replace(part, declared=Billing.METERED) for part in parts] for parts in declared]


def work():
    try:
        digest_waiting()
    finally:
        connection.close()


def ledger_after(user, rounds):
    """Each round's uploads are digested by three workers at once."""
    with connection.cursor() as cursor:
        tables = "ledger_request ledger_link ledger_runningtotal ledger_sessionmark ledger_agentsession ledger_place"
        tables += " ledger_requestkey"
        cursor.execute("".join(f"DELETE FROM {table};" for table in tables.split()))
    with ThreadPoolExecutor(3) as pool:
        for uploads in rounds:
            workers = []
            for parts in uploads:
                store_upload(user.pk, parts, Skipped(), route="file", now=JUNE + timedelta(days=1))
                workers.append(pool.submit(work))
            assert [worker.exception() for worker in workers] == [None] * len(workers)
            digest_waiting()
    assert set(UploadChunk.objects.values_list("state", flat=True)) == {"done"}
    assert set(rollups.verify().values()) == {0}
    columns = [f.name for f in Request._meta.fields if f.name not in ("id", "session", "place", "observed")]
    rows = Request.objects.order_by("occurred_at", "input")
    values = rows.values(*columns, *KIND_FIELDS, "session__key", "place__project__name")
    return {
        "requests": [own | {"observed": set(observations_of(row))} for own, row in zip(values, rows, strict=True)],
        "links": sorted(h for table in (Link, RequestKey) for h in table.objects.values_list("hash", flat=True)),
        "sessions": {(s.key, bytes(s.facts)) for s in AgentSession.objects.all()},
    }


@st.composite
def schedules(draw, count):
    """Every delivery at least once, in any order, gathered into uploads, and those into rounds."""
    items = draw(st.permutations([*range(count), *draw(st.lists(st.integers(0, count - 1), max_size=6))]))
    rounds = [[[]]]
    for item in items:
        rounds[-1][-1].append(item)
        match draw(st.sampled_from(["round", "upload", "same"])):
            case "round":
                rounds.append([[]])
            case "upload":
                rounds[-1].append([])
    return rounds


@pytest.mark.django_db(transaction=True)
def test_order_repetition_and_split_change_neither_ledger_nor_rollups():
    sonnet_card()
    ann, sent = person(), deliveries()
    expected = ledger_after(ann, [[parts] for parts in sent])
    rows = expected["requests"]
    assert [sum(row[name] for row in rows) for name in ("requests", "input", "output")] == [6, 36_000, 800]
    assert {row["place__project__name"] for row in rows} == {"git.example.com/acme/shop", None}

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(schedules(len(sent)))
    def holds(schedule):
        rounds = [[[part for item in upload for part in sent[item]] for upload in uploads] for uploads in schedule]
        assert ledger_after(ann, rounds) == expected

    holds()
