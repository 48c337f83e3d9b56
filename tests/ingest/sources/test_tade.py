import pytest

from ingest.records import MarkKind
from ingest.sources import bundle
from ingest.sources.tade.session_ids import session_id
from tests.support.transcripts import (
    FOLDER,
    at,
    claude_reply,
    codex_record,
    codex_start,
    counts,
    jsonl,
    laptop_parts,
    read,
    read_laptop,
    stamp,
    write_files,
)

CLAUDE_SESSION = "a702a2f8-e2fa-505e-ab74-2648f07aa1c0"


def event(seq, kind, task="shop/fix-vat", **detail):
    return {"seq": seq, "ts": stamp(seq * 600), "type": kind, "urgency": "routine", "task": task, "detail": detail}


def usage(seq, harness, **detail):
    return event(
        seq, "usage", **{"harness": harness, "model": "claude-opus-4-6", "input": 1000, "output": 100, **detail}
    )


@pytest.mark.parametrize(
    ("harness", "task", "expected"),
    [("claude-code", "shop/fix-vat", CLAUDE_SESSION), ("pi", "shop/add_tests", "tade-shop-add-tests")],
)
def test_the_session_id_is_the_one_that_tade_gives_the_agent(harness, task, expected):
    assert session_id(harness, task, None) == expected


def test_the_journal_adds_only_what_the_main_transcript_does_not_explain():
    journal = jsonl(usage(1, "claude-code"), usage(2, "claude-code", source="session"))
    main = claude_reply(1, sessionId=CLAUDE_SESSION)
    subagent = claude_reply(2, sessionId=CLAUDE_SESSION, isSidechain=True, agentId="a1")
    result = read(journal, jsonl(main), jsonl(subagent), journal)
    assert [(counts(left), left.occurred_at) for left in result.remainders] == [((1000, 0, 0, 0, 100), at(1200))]


def test_codex_is_joined_by_the_thread_that_tade_wrote_down(tmp_path):
    files = {
        ".tade/events.jsonl": jsonl(usage(1, "codex", model="gpt-5.5")),
        ".tade/runs/codex/a702a2f8e2fa905e6b742648/thread": b"t1\n",
        ".codex/sessions/rollout.jsonl": jsonl(codex_start(), codex_record(1, "resp_1", (1000, 100))),
    }
    write_files(tmp_path, files)
    result = read_laptop(tmp_path)
    assert (len(result.requests), result.remainders) == (1, [])


def test_codexs_cache_writes_are_taken_out_of_its_input():
    (left,) = read(jsonl(usage(1, "codex", cacheRead=500, cacheWrite=300, tokens=1600))).remainders
    assert counts(left) == (700, 500, 300, 0, 100)


def test_an_old_event_takes_its_harness_from_the_run_and_its_provider_from_the_model():
    rows = (
        event(1, "run_started", adapter="pi", cwd=FOLDER),
        usage(2, None, model="openrouter/anthropic/claude-opus-4.6"),
    )
    (left,) = read(jsonl(*rows)).remainders
    assert (left.agent, left.provider, left.model) == ("pi", "openrouter", "anthropic/claude-opus-4.6")


def test_both_clocks_are_read_and_nothing_that_was_said_is_sent(tmp_path):
    rows = [
        event(1, "run_started", adapter="claude-code", cwd=FOLDER, account="SECRET"),
        event(2, "said", text="SECRET"),
        event(3, "turn_started"),
        usage(4, "claude-code", reason="SECRET"),
        usage(5, "claude-code", input=0, output=0, usd=0.5),
        event(6, "turn_done", summary="SECRET"),
        event(7, "turn_done"),
    ]
    write_files(tmp_path, {"state/events.jsonl": jsonl(*rows)})
    result = read_laptop(tmp_path, TADE_HOME="~/state")
    facts = result.sessions[CLAUDE_SESSION]
    assert (facts.first_at, facts.last_at, facts.folder, len(result.remainders)) == (at(600), at(4200), FOLDER, 1)
    assert [(m.kind, m.started_at, m.ended_at) for m in result.marks] == [(MarkKind.TURN, at(1800), at(3600))]
    assert b"SECRET" not in b"".join(bundle.write(laptop_parts(tmp_path, TADE_HOME="~/state")))
