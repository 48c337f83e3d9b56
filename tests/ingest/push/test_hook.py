"""The requests were recorded from Claude Code and Codex, with the replies that stopped them."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from ingest.push import blocking, decisions, hook, sync

RECORDED = json.loads((Path(__file__).parent / "recorded_hooks.json").read_text())
EVENTS = [(agent, event) for agent, events in RECORDED.items() for event in events]
FROZEN_CLOCK_HOOK = "import time; time.time = lambda: 1.0; import ingest.push.__main__"
OVER = {"allowed": False, "reason": "Budget used up", "budgets": []}


def near_limit(usd):
    return {"allowed": True, "valid_for_seconds": 0, "headroom": {"usd": usd, "tokens": None}}


def later(monkeypatch, seconds):
    monkeypatch.setattr(hook, "time", SimpleNamespace(time=lambda: time.time() + seconds))


def ask(laptop, agent="claude-code", event="PreToolUse", options=(), **fields):
    request = RECORDED[agent][event]["request"] | {"transcript_path": str(laptop.home / "none.jsonl")} | fields
    done = laptop.run("hook", *options, stdin=request)
    assert done.code == 0
    return json.loads(done.out.replace("Spendweb: ", ""))


@pytest.mark.parametrize(("agent", "event"), EVENTS)
def test_over_budget_each_event_gets_the_reply_that_stops_it_or_none(agent, event, laptop, server):
    server.replies["budgets/check"] = OVER
    reply = ask(laptop, agent, event)
    if (agent, event) == ("codex", "PreToolUse"):  # Nothing ends its turn, and `continue` would cancel the denial.
        assert (list(reply), reply["hookSpecificOutput"]["permissionDecision"]) == (["hookSpecificOutput"], "deny")
    else:
        assert reply == (RECORDED[agent][event]["reply_that_stops"] or {})
    assert len(laptop.background_syncs) == (event in ("Stop", "SessionEnd"))


@pytest.mark.parametrize(("agent", "event"), EVENTS)
def test_within_budget_work_goes_on(agent, event, laptop):
    assert ask(laptop, agent, event) == {}


def test_near_a_limit_the_session_is_counted_before_the_check_and_no_text_leaves(laptop, server):
    server.replies["budgets/check"] = near_limit("0.15")
    transcript = laptop.write_session("s1", "msg_a", text="the secret")
    laptop.write_session("s1/subagents/agent-1", "msg_b")
    laptop.write_session("s2", "msg_other")
    receipts = iter([{"state": "waiting"}, {"state": "done"}])
    server.replies["uploads/u1"] = lambda call: next(receipts)
    ask(laptop, event="UserPromptSubmit", session_id="s1", transcript_path=str(transcript), prompt="the secret")
    assert [call.route for call in server.calls[1:]] == ["uploads", "uploads/u1", "uploads/u1", "budgets/check"]
    assert server.calls[-1].query == {"agent": "claude-code", "session": "s1", "project": "shop"}
    assert "the secret" not in repr(server.calls)
    assert server.take_ids() == ["msg_a", "msg_b"]


@pytest.mark.parametrize("trouble", ["fails", "is slow"])
def test_the_check_goes_ahead_when_the_upload(trouble, laptop, server, monkeypatch):
    released, replies = threading.Event(), iter([near_limit("0.15"), OVER])
    server.replies |= {"uploads": (503, {}, {}), "budgets/check": lambda call: next(replies)}
    if trouble == "is slow":
        within = blocking._within
        monkeypatch.setattr(blocking, "SEND_SECONDS", 121)
        monkeypatch.setattr(blocking, "_within", lambda limit, work: within(0.01 if limit == 121 else limit, work))
        monkeypatch.setattr(sync, "send_running", lambda *_: released.wait())
    reply = ask(laptop, transcript_path=str(laptop.write_session("s1", "msg_a")))
    assert (reply["continue"], len(laptop.background_syncs)) == (False, 1)
    released.set()


@pytest.mark.parametrize(("headroom_usd", "is_blocked"), [("0.15", True), ("100", False)])
def test_a_yes_lasts_only_as_long_as_its_headroom(headroom_usd, is_blocked, laptop, server):
    transcript = str(laptop.write_session("s1"))
    server.replies["budgets/check"] = near_limit(headroom_usd)
    ask(laptop, transcript_path=transcript)
    server.replies["budgets/check"] = OVER
    assert ask(laptop, transcript_path=transcript) == {}
    laptop.write_session("s1/subagents/agent-1", "msg_a")
    assert (ask(laptop, transcript_path=transcript) != {}) is is_blocked


def test_near_a_limit_whose_figures_are_withheld_any_new_request_is_checked(laptop, server):
    transcript = str(laptop.write_session("s1"))
    server.replies["budgets/check"] = near_limit(None)
    ask(laptop, transcript_path=transcript)
    server.replies["budgets/check"] = OVER
    laptop.write_session("s1", "msg_a")
    assert ask(laptop, transcript_path=transcript)["continue"] is False


def test_an_older_yes_is_renewed_in_the_background_for_a_tool_but_not_for_a_prompt(laptop, server, monkeypatch):
    ask(laptop)
    server.replies["budgets/check"] = OVER
    assert (ask(laptop), laptop.renewals) == ({}, [])
    assert ask(laptop, session_id="another") != {}
    later(monkeypatch, 16)
    assert [ask(laptop), ask(laptop), len(laptop.renewals)] == [{}, {}, 1]
    assert ask(laptop, event="UserPromptSubmit", session_id=laptop.renewals[0][3])["decision"] == "block"


def test_a_renewal_blocks_the_next_tool_call(laptop, server, monkeypatch):
    ask(laptop)
    server.replies["budgets/check"] = OVER
    later(monkeypatch, 16)
    ask(laptop)
    laptop.run(*laptop.renewals[0])
    later(monkeypatch, 0)
    server.calls.clear()
    assert (ask(laptop)["continue"], server.calls) == (False, [])


def test_a_yes_is_not_used_after_two_minutes(laptop, server, monkeypatch):
    ask(laptop)
    server.replies["budgets/check"] = OVER
    later(monkeypatch, 121)
    assert ask(laptop)["continue"] is False


def test_the_last_hook_delivers_before_it_returns(laptop, server):
    ask(laptop, event="SessionEnd", transcript_path=str(laptop.write_session("s1", "msg_a")))
    assert server.take_ids() == ["msg_a"]


def test_a_failed_check_is_reported_to_the_server(laptop, server):
    server.replies["budgets/check"] = (503, {}, {})
    ask(laptop)
    laptop.run("sync")
    assert (len(laptop.background_syncs), "could not be checked" in server.report["problems"][0]) == (1, True)


def test_a_sync_that_is_refused_in_the_background_is_shown_in_the_agent(laptop, server):
    server.replies["device"] = (401, {}, {})
    laptop.run("sync", "--quiet")
    assert "spendweb-push login" in ask(laptop, event="Stop")["systemMessage"]


def test_a_kept_answer_loads_no_library(laptop):
    session = RECORDED["claude-code"]["PreToolUse"]["request"]["session_id"]
    decisions.save(session, decisions.Decision("blocked", 1.0))
    command = [sys.executable, "-X", "importtime", "-c", FROZEN_CLOCK_HOOK, "hook"]
    request = json.dumps(RECORDED["claude-code"]["PreToolUse"]["request"])
    done = subprocess.run(command, input=request, capture_output=True, text=True)
    assert json.loads(done.stdout)["continue"] is False
    assert [name for name in ("httpx", "typer", "rich", "msgspec") if name in done.stderr] == []


@pytest.mark.parametrize("trouble", ["closed", "error", "silent", "expired", "no login"])
def test_without_an_answer_the_person_is_told_and_work_goes_on_unless_set_otherwise(
    trouble, laptop, server, monkeypatch
):
    released = threading.Event()
    if trouble == "closed":
        server.shutdown()
        server.server_close()
    elif trouble == "error":
        server.replies["budgets/check"] = (500, {}, {})
    elif trouble == "expired":
        server.replies["budgets/check"] = (401, {}, {})
    elif trouble == "silent":
        monkeypatch.setattr(blocking, "CHECK_SECONDS", 0.05)
        server.replies["budgets/check"] = lambda call: released.wait() and OVER
        server.handle_error = lambda *_: None
    else:
        monkeypatch.delenv("SPENDWEB_TOKEN")
    [(kind, message)] = ask(laptop).items()
    assert (kind, "could not be checked" in message) == ("systemMessage", True)
    assert ask(laptop) == {}
    assert "could not be checked" in ask(laptop, options=["--fail-closed"])["stopReason"]
    released.set()


def test_an_excluded_folder_is_blocked_too_and_nothing_about_it_is_sent(laptop, server):
    replies = iter([near_limit("0.15"), OVER])
    server.replies["budgets/check"] = lambda call: next(replies)
    laptop.run("exclude", "/home/dev/src")
    assert ask(laptop, transcript_path=str(laptop.write_session("s1", "msg_a")))["continue"] is False
    assert [call.query for call in server.calls] == [{"agent": "claude-code"}] * 2


@pytest.mark.parametrize(
    "text", ["", "[1]", "{", '{"hook_event_name": "PreToolUse", "cwd": "/\\u0000", "session_id": 7}']
)
def test_an_odd_request_blocks_nothing(text, laptop):
    done = laptop.run("hook", stdin=text)
    assert (done.code, done.out) == (0, "{}\n")
