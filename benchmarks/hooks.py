"""The time that a hook adds to a tool call and to a prompt: the whole process, from its start to its reply."""

import json
import os
import resource
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from benchmarks.measure import expect, p95_ms, say
from tests.support.live import PROGRAMS, Live

TOOL_BAR_MS, PROMPT_BAR_MS = 60, 250
CALLS = 40
EARLIER_REQUESTS = 300
VARIABLES = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}


class Session:
    """A running Claude Code session of someone with an enforced budget. Each request costs about 3 cents."""

    def __init__(self, live: Live, name: str, limit_usd: int) -> None:
        email = f"{name}{time.time_ns()}@example.com"
        self.id, self.requests, self.home = email, 0, live.folder / email
        self.transcript = self.home / ".claude/projects/shop/session.jsonl"
        self.transcript.parent.mkdir(parents=True)
        subprocess.run(["git", "init", "--quiet", self.home / "shop"], check=True)
        self.client("login", live.url, "--token", live.push_token(email))
        budget = {"name": email, "meter": "usd", "limit": str(limit_usd), "period": "last_24h", "enforce": True}
        live.call("POST", "/api/v1/budgets", json=budget | {"user": email})
        for _ in range(EARLIER_REQUESTS):
            self.add_request()
        self.client("sync", "--wait")
        live.spend(user=email)

    def client(self, *arguments: str, stdin: str = "") -> str:
        command, variables = [PROGRAMS / "spendweb-push", *arguments], VARIABLES | {"HOME": str(self.home)}
        return subprocess.run(command, env=variables, input=stdin, capture_output=True, text=True, check=True).stdout

    def add_request(self) -> None:
        self.requests += 1
        usage = {"input_tokens": 10, "cache_read_input_tokens": 60_000, "cache_creation_input_tokens": 1000}
        reply = {"id": f"msg_{self.requests}_{self.id[:-12]}", "model": "claude-sonnet-4-6", "stop_reason": "tool_use"}
        reply |= {"content": [{"type": "text", "text": "word " * 1000}], "usage": usage | {"output_tokens": 400}}
        row = {"type": "assistant", "sessionId": self.id, "cwd": str(self.home / "shop"), "message": reply}
        with self.transcript.open("a") as file:
            print(json.dumps(row | {"timestamp": datetime.now(UTC).isoformat()}), file=file)

    def time_hook(self, event: str) -> tuple[float, float]:
        """The seconds that it took, and those of CPU."""
        request = {"hook_event_name": event, "session_id": self.id, "cwd": str(self.home / "shop")}
        started, cpu_before = time.perf_counter(), _children_cpu_seconds()
        reply = self.client("hook", stdin=json.dumps(request | {"transcript_path": str(self.transcript)}))
        seconds = time.perf_counter() - started
        expect("The hook's reply", reply, "{}\n")
        return seconds, _children_cpu_seconds() - cpu_before

    def let_pass(self, seconds: float) -> None:
        """Makes the saved decision older, in place of waiting."""
        for path in Path(self.home, ".local/state/spendweb").glob("decisions/*"):
            note = json.loads(path.read_text())
            path.write_text(json.dumps(note | {"at": note["at"] - seconds}))
        Path(self.home, ".local/state/spendweb/renewal.json").unlink(missing_ok=True)


def run(live: Live) -> None:
    for name, limit_usd, left in (("far", 1000, "far from a limit"), ("near", 15, "$5 from a limit")):
        session, seconds = Session(live, name, limit_usd), []
        session.time_hook("UserPromptSubmit")
        for _ in range(CALLS):
            session.add_request()
            session.let_pass(5)  # A tool call every 5 s.
            seconds.append(session.time_hook("PreToolUse"))
            time.sleep(0.8)  # For a renewal in the background, which would have had those 5 s.
        _say(f"A hook before a tool call, {left}", seconds, TOOL_BAR_MS)

        seconds = []
        for _ in range(CALLS // 2):
            session.add_request()
            session.client("sync", "--wait")  # As after each turn.
            session.let_pass(3600)
            seconds.append(session.time_hook("UserPromptSubmit"))
        _say(f"A hook before a prompt, {left}", seconds, PROMPT_BAR_MS)


def _children_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _say(what: str, timings: list[tuple[float, float]], bar_ms: int) -> None:
    seconds, cpu_seconds = zip(*timings, strict=True)
    middle = f"median {median(seconds) * 1000:.0f} ms (bar {bar_ms}) with {median(cpu_seconds) * 1000:.0f} ms of CPU"
    say(what, f"{middle}, p95 {p95_ms(seconds):.0f} ms")
