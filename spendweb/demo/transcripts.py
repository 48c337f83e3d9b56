"""Writes a made-up session as its agent would, and reduces it as the laptop client does."""

import io
from collections.abc import Iterator
from datetime import datetime

from msgspec import json
from msgspec.structs import replace

from ingest.records import Billing
from ingest.sources.claude_code import statusline
from ingest.sources.parts import Part, Skipped
from ingest.sources.reading import reduce_upload
from spendweb.demo import company
from spendweb.demo.sessions import Call, Session

Rows = Iterator[dict[str, object]]

CLAUDE_VERSION = "2.1.200"
UNCACHED_TOKENS = 3
# What the clients believe a million input tokens cost. One is out of date, which the cross-check of prices shows.
CLIENT_RATES = {company.HAIKU: 1, company.SONNET: 2, company.OPUS: 5, company.NEW_OPUS: 5}
WINDOWS = ((5 * 60, 16_000_000), (7 * 24 * 60, 70_000_000))  # Minutes, and the tokens that fill them.
A_MONDAY_SECONDS = 4 * 24 * 3600  # Since 1970.

_lines = json.Encoder().encode_lines


def parts_of(session: Session) -> Iterator[Part]:
    member = session.member
    rows = {company.CLAUDE: _claude, company.CODEX: _codex, company.GEMINI: _gemini, company.PI: _pi}[member.agent](
        session
    )
    declared = Billing.METERED if member.tells_billing and not member.plan else Billing.UNKNOWN
    for part in reduce_upload(io.BytesIO(_lines(rows)), Skipped()):
        yield replace(part, folder=session.folder, remote=session.remote, declared=declared)
    if session.on_plan and member.plan == company.PREMIUM:
        windows = [{"used_percentage": percent, "resets_at": resets_at} for _, percent, resets_at in _windows(session)]
        status = {"rate_limits": dict(zip(("five_hour", "seven_day"), windows, strict=True))}
        yield from filter(None, [statusline.reduce(json.encode(status), session.ended_at)])


def client_usd(call: Call) -> float:
    rate = CLIENT_RATES[call.model.rpartition("/")[2]]
    return round(rate * (0.1 * call.cached + 1.25 * call.fresh + 5 * call.output) / 1e6, 6)


def _windows(session: Session) -> Iterator[tuple[int, int, int]]:
    """Each plan window's minutes, percentage used and time of reset. It fills with time, and with this session."""
    tokens = sum(call.cached + call.fresh for call in session.calls)
    now = int(session.ended_at.timestamp())
    for minutes, capacity in WINDOWS:
        seconds = minutes * 60
        gone = (now - A_MONDAY_SECONDS) % seconds
        share = tokens / capacity + 0.4 * session.member.pace * gone / seconds
        yield minutes, min(100, round(100 * share)), now - gone + seconds


def _claude(session: Session) -> Rows:
    common = {"sessionId": session.id, "version": CLAUDE_VERSION, "gitBranch": session.branch}
    credential = "login" if session.on_plan else "key"
    yield {"type": "api-request-route", "provider": "firstParty", "credential": credential, **common}
    for call in session.calls:
        if call.prompted_at:
            yield {"type": "user", "timestamp": call.prompted_at, **common}
        if call.follows_compaction:
            yield {"type": "system", "subtype": "compact_boundary", "timestamp": call.at, **common}
        usage: dict[str, object] = {
            "input_tokens": UNCACHED_TOKENS,
            "cache_read_input_tokens": call.cached,
            "cache_creation_input_tokens": call.fresh,
            "output_tokens": 1 if call.is_cut_short else call.output,
        }
        if session.on_plan:
            usage["cache_creation"] = {"ephemeral_1h_input_tokens": call.fresh}
        if session.is_fast and call.model in (company.OPUS, company.NEW_OPUS):
            usage["speed"] = "fast"
        stop_reason = None if call.is_cut_short else "tool_use"
        message = {"id": f"msg_{call.id}", "model": call.model, "stop_reason": stop_reason, "usage": usage}
        row = {"type": "assistant", "timestamp": call.at, "requestId": f"req_{call.id}", "message": message, **common}
        yield (
            row | {"isSidechain": True, "agentId": call.subagent, "attributionAgent": "Explore"}
            if call.subagent
            else row
        )
    if session.id < "4":  # A quarter of the sessions end cleanly enough to write their total.
        yield {"type": "cost-state", "modelUsage": _claude_totals(session), **common}


def _claude_totals(session: Session) -> dict[str, dict[str, int]]:
    """With a side question that has no row of its own, and so becomes the session's remainder."""
    totals: dict[str, dict[str, int]] = {}
    for call in [*session.calls, session.calls[-1]]:
        total = totals.setdefault(call.model, {})
        counts = {
            "inputTokens": UNCACHED_TOKENS,
            "cacheReadInputTokens": call.cached,
            "cacheCreationInputTokens": call.fresh,
            "outputTokens": call.output,
        }
        total |= {name: total.get(name, 0) + count for name, count in counts.items()}
    return totals


def _codex(session: Session) -> Rows:
    def row(kind: str, at: datetime, **payload: object) -> dict[str, object]:
        return {"timestamp": at, "type": kind, "payload": payload}

    first = session.calls[0]
    account = "made-up" if session.on_plan else None
    yield row("session_meta", first.at, id=session.id, git={"branch": session.branch}, creator_account_id=account)
    yield row("turn_context", first.at, model=first.model)
    for call in session.calls:
        if call.prompted_at:
            yield row("event_msg", call.prompted_at, type="task_started")
        if call.follows_compaction:
            yield row("compacted", call.at)
        prompt = call.cached + call.fresh
        usage = {"input_tokens": prompt, "cached_input_tokens": call.cached, "output_tokens": call.output}
        yield row("token_usage_record", call.at, thread_id=session.id, response_id=f"resp_{call.id}", usage=usage)
    if session.on_plan:
        short, long = ({"window_minutes": m, "used_percent": p, "resets_at": r} for m, p, r in _windows(session))
        limits = {"plan_type": "team", "primary": short, "secondary": long}
        yield row("event_msg", session.ended_at, type="token_count", rate_limits=limits)


def _gemini(session: Session) -> Rows:
    yield {"sessionId": session.id, "projectHash": session.project, "startTime": session.calls[0].prompted_at}
    for call in session.calls:
        if call.prompted_at:
            yield {"type": "user", "timestamp": call.prompted_at}
        tokens = {"input": call.cached + call.fresh, "cached": call.cached, "output": call.output}
        yield {"type": "gemini", "id": call.id, "timestamp": call.at, "model": call.model, "tokens": tokens}


def _pi(session: Session) -> Rows:
    """Through OpenRouter, which returns the exact charge. It has no prompts' times, so its working time is unknown."""
    yield {"type": "session", "id": session.id, "timestamp": session.calls[0].prompted_at, "cwd": session.folder}
    for call in session.calls:
        if call.follows_compaction:
            yield {"type": "compaction", "timestamp": call.at}
        cost = {"total": client_usd(call), "totalFromProvider": True}
        usage = {"cacheRead": call.cached, "cacheWrite": call.fresh, "output": call.output, "cost": cost}
        reply = {"role": "assistant", "provider": "openrouter", "model": call.model, "responseId": f"gen-{call.id}"}
        yield {"type": "message", "id": call.id[:8], "timestamp": call.at, "message": reply | {"usage": usage}}
