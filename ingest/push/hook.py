"""Answers an agent's hook. It runs before every tool call, so it imports the rest of the client only when it must."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ingest.push import decisions, disk, notices
from ingest.push.decisions import Decision, Session

BLOCK_FILE_VARIABLE = "SPENDWEB_BLOCK_FILE"  # `run` sets it, to learn that a hook stopped its command.
Reply = dict[str, Any]


def run_hook(*, fail_closed: bool) -> None:
    print(json.dumps(answer(sys.stdin.buffer.read(), fail_closed=fail_closed)))


def answer(request_text: bytes, *, fail_closed: bool) -> Reply:
    """Of the request, only the session's id and the folder's project leave the machine."""
    request = disk.parse_object(request_text)
    id, transcript, folder = (str(request.get(name) or "") for name in ("session_id", "transcript_path", "cwd"))
    is_codex = "turn_id" in request or Path(transcript).name.startswith("rollout-")
    session = Session("codex" if is_codex else "claude-code", id, transcript, folder)
    event = request.get("hook_event_name")
    if event in ("Stop", "SessionEnd"):
        return _after_work(session, is_last=event == "SessionEnd")
    if event in ("UserPromptSubmit", "PreToolUse"):
        return _before_work(session, event, fail_closed=fail_closed)
    return {}


def _after_work(session: Session, *, is_last: bool) -> Reply:
    """It never blocks, as a block at Stop causes one more model call."""
    from ingest.push import background

    if is_last or os.environ.get("SPENDWEB_TAGS"):
        from ingest.push import blocking

        # In a container the background sync dies with the agent, so the last hook delivers before it returns.
        blocking.deliver(session)
    background.start_sync()
    return {} if is_last else _message(notices.take_due(time.time()))


def _before_work(session: Session, event: str, *, fail_closed: bool) -> Reply:
    now, is_prompt = time.time(), event == "UserPromptSubmit"
    earlier = decisions.load(session.id, now)
    if earlier and _still_holds(earlier, session, now, is_prompt=is_prompt):
        decision = earlier
    else:
        from ingest.push import blocking

        decision = blocking.decide(session, earlier)
    if decision.answer == "allowed" or (decision.answer == "unknown" and not fail_closed):
        is_news = is_prompt or not earlier or earlier.answer != decision.answer
        return _message([decision.reason] if decision.reason and is_news else [])

    reason = f"Spendweb: {decision.reason}"
    if block_file := os.environ.get(BLOCK_FILE_VARIABLE):
        with suppress(OSError):
            Path(block_file).write_text(decision.reason, encoding="utf-8")
    if is_prompt:
        return {"decision": "block", "reason": reason}
    denial = {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": reason}
    if session.agent == "codex":
        # No reply ends Codex's turn, and `continue` would cancel the denial. The model reads the reason.
        return {"hookSpecificOutput": denial | {"permissionDecisionReason": f"{reason} End your turn and say so."}}
    # A denial alone calls the model again, and `continue` alone still runs the tool.
    return {"hookSpecificOutput": denial, "continue": False, "stopReason": reason}


def _still_holds(decision: Decision, session: Session, now: float, *, is_prompt: bool) -> bool:
    if decision.answer != "allowed":
        return decision.is_fresh(now)
    used = decision.share_used(session)
    if used >= 1 or now - decision.at > decisions.USABLE_SECONDS or (is_prompt and not decision.is_fresh(now)):
        return False
    if used >= 0.5 or not decision.is_fresh(now):
        _renew_in_background(session, now)
    return True


def _renew_in_background(session: Session, now: float) -> None:
    """Tool calls come in bursts, and one renewal at a time is enough."""
    last = disk.read_note("renewal.json")
    if last.get("session") != session.id or abs(now - last.get("at", 0)) > 3:
        from ingest.push import background

        disk.write_note("renewal.json", {"session": session.id, "at": now})
        background.start("renew", "--", *session)


def _message(texts: list[str]) -> Reply:
    return {"systemMessage": "\n".join(f"Spendweb: {text}" for text in texts)} if texts else {}
