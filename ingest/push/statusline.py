"""Claude Code's status line. It runs after every message, so it waits for no network and imports little."""

import sys
import time
from contextlib import suppress
from typing import Any

from ingest.push import decisions, disk
from ingest.push.problems import Problem
from ingest.push.wording import plain

WINDOWS = {"five_hour": ("5h", "%H:%M"), "seven_day": ("7d", "%a %H:%M")}
SYNC_AT_MOST_EVERY_SECONDS = 60


def run_statusline(wrapped_command: str) -> None:
    text, now = sys.stdin.buffer.read(), time.time()
    status = disk.parse_object(text)
    if wrapped_command:
        _print_wrapped(wrapped_command, text)
    print(line(status, now), flush=True)
    if status.get("rate_limits"):
        with suppress(Problem, OSError):  # An error would blank the line, and `status` shows why nothing is sent.
            _report_windows(status, text, now)


def line(status: dict[str, Any], now: float) -> str:
    words = [str(_at(status, "model", "display_name") or _at(status, "model", "id") or "Spendweb")]
    if (context := _number(status, "context_window", "used_percentage")) is not None:
        words.append(f"context {context:.0f}%")
    windows = [window for name in WINDOWS if (window := _window(status, name))]
    words += windows
    # On a plan this figure is not charged, so it is not shown. Elsewhere it is the agent's own estimate.
    if not windows and (client_usd := _number(status, "cost", "total_cost_usd")):
        words.append(f"~${client_usd:,.2f} at list prices")
    if decision := decisions.load(str(status.get("session_id")), now):
        words.append({"blocked": "budget used up", "unknown": "budget not checked"}.get(decision.answer, decision.note))
    return plain(" · ".join(filter(None, words)).replace("\n", " "))


def _window(status: dict[str, Any], name: str) -> str:
    label, clock = WINDOWS[name]
    used, resets_at = (_number(status, "rate_limits", name, field) for field in ("used_percentage", "resets_at"))
    if used is None:
        return ""
    return f"{label} {used:.0f}%" + (f" until {time.strftime(clock, time.localtime(resets_at))}" if resets_at else "")


def _at(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _number(status: dict[str, Any], *names: str) -> float | None:
    value = _at(status, *names)
    return value if isinstance(value, int | float) and 0 <= value < 1e10 else None


def _print_wrapped(command: str, text: bytes) -> None:
    import subprocess

    from ingest.push import shell

    if shown := subprocess.run(shell.wrapped_command(command), input=text, stdout=subprocess.PIPE).stdout.rstrip():
        sys.stdout.buffer.write(shown + b"\n")


def _report_windows(status: dict[str, Any], text: bytes, now: float) -> None:
    """Leaves each new reading for the next sync, and starts one now and then."""
    note = disk.read_note("statusline.json")
    synced_at = _number(note, "synced_at") or 0
    due = abs(now - synced_at) > SYNC_AT_MOST_EVERY_SECONDS
    if not due and note.get("windows") == status["rate_limits"]:
        return
    from datetime import UTC, datetime

    from ingest.push import background, settings
    from ingest.sources import bundle
    from ingest.sources.claude_code.statusline import reduce

    part = reduce(text, datetime.fromtimestamp(now, UTC))
    saved = settings.load()
    if part is None or (saved.withholds_usage and saved.excludes(str(status.get("cwd") or ""))):
        return
    disk.write_whole(disk.plan_windows_path(), bundle.line_of(part).decode())
    disk.write_note("statusline.json", {"windows": status["rate_limits"], "synced_at": now if due else synced_at})
    if due:
        background.start_sync()
