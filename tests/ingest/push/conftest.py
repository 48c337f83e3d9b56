"""A laptop in a temporary folder, and a stand-in server on loopback that notes what reaches it."""

import gc
import io
import json
import os
import shutil
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
import zstandard

from ingest.push import background, blocking, cli, git, hook_status, scheduler
from ingest.push import server as calling
from ingest.sources.agents import AGENTS

SHOP = "/home/dev/src/shop"


class StandIn(ThreadingHTTPServer):
    """`replies` maps a route to a reply, or to a function of the call. A reply is a body or (status, body, headers)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.checkpoint = 0
        self.device = {"email": "ann@example.com", "organisation": "Acme"}
        self.device["sources"] = {name: [agent.version, agent.reader_version] for name, agent in AGENTS.items()}
        self.replies = {
            "device": lambda call: self.device | {"checkpoint": self.checkpoint},
            "device/checkpoint": self._advance,
            "me": {"email": "ann@example.com", "billing": "unknown", "organisation": "Acme", "time_zone": "UTC"},
            "uploads": {"id": "u1"},
            "uploads/u1": {"state": "done", "new": 1},
            "budgets/check": {"allowed": True, "valid_for_seconds": 15, "budgets": []},
        }

    def _advance(self, call):
        if json.loads(call.body)["checkpoint"] != self.checkpoint:
            return 409, {"detail": "The checkpoint changed."}, {}
        self.checkpoint += 1
        return {}

    @property
    def report(self):
        """The last health report."""
        return json.loads([call for call in self.to("device") if call.body][-1].body)

    def to(self, route):
        return [call for call in self.calls if call.route == route]

    def take_parts(self):
        """The parts accepted since this was last asked."""
        bodies = [call.body for call in self.to("uploads") if call.status == 200]
        self.calls.clear()
        return [json.loads(line) for body in bodies for line in body.splitlines()[1:]]

    def take_ids(self):
        rows = [row for part in self.take_parts() for row in part["rows"]]
        return sorted(row["message"]["id"] for row in rows if "id" in row.get("message", {}))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = SimpleNamespace(
            route=url.path.removeprefix("/api/v1/"),
            query=dict(parse_qsl(url.query)),
            token=self.headers.get("Authorization", "").removeprefix("Bearer "),
            body=zstandard.decompress(body) if body.startswith(zstandard.FRAME_HEADER) else body,
        )
        reply = self.server.replies[call.route]
        reply = reply(call) if callable(reply) else reply
        call.status, reply, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        self.server.calls.append(call)
        self.send_response(call.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


class Laptop:
    def __init__(self, home, monkeypatch, capfd):
        self.home, self._patch, self._output = home, monkeypatch, capfd
        self.programs = home.parent / "bin"
        self.program = home.parent / "my tools" / "spendweb-push"
        self.managed = home.parent / "managed"  # In place of /etc, with a folder for each agent.
        self.pauses, self.background_syncs, self.renewals = [], [], []

    def run(self, *arguments, stdin="", terminal=False):
        stream = io.TextIOWrapper(io.BytesIO((stdin if isinstance(stdin, str) else json.dumps(stdin)).encode()))
        stream.isatty = lambda: terminal
        self._patch.setattr(sys, "stdin", stream)
        self._patch.setattr(sys, "argv", [str(self.program), *map(str, arguments)])
        git.remote_of.cache_clear()
        git._real_host.cache_clear()
        thresholds, code = gc.get_threshold(), 0
        try:
            cli.main()
        except SystemExit as ended:
            code = ended.code
        gc.set_threshold(*thresholds)
        out, err = self._output.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    def write_session(self, session, *message_ids, folder=SHOP, at="2026-06-12T12:00:00.000Z", text="a private word"):
        """Appends Claude Code replies of 100,000 input tokens each, which cost $0.30."""
        path = self.home / ".claude/projects/-a-project" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        common = {"type": "assistant", "sessionId": session.split("/")[0], "cwd": str(folder), "timestamp": at}
        reply = {"model": "claude-sonnet-4-6", "stop_reason": "end_turn", "content": [{"type": "text", "text": text}]}
        reply["usage"] = {"input_tokens": 100_000, "output_tokens": 0}
        with path.open("a") as file:
            file.writelines(json.dumps(common | {"message": reply | {"id": id}}) + "\n" for id in message_ids)
        return path

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def add_cron(self):
        self.write("table", "0 9 * * * backup\n")
        self.add_program("crontab", 'if [ "$1" = -l ]; then cat "$HOME/table"; else cat > "$HOME/table"; fi')

    def add_program(self, name, script):
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)


@pytest.fixture
def server():
    with StandIn() as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=[0.005], daemon=True).start()
        yield stand_in
        stand_in.shutdown()


@pytest.fixture
def laptop(tmp_path, monkeypatch, capfd, server):
    """Its PATH has no scheduler but those that a test writes, and nothing else of the real environment is left."""
    laptop = Laptop(tmp_path / "home", monkeypatch, capfd)
    laptop.home.mkdir()
    laptop.programs.mkdir()
    laptop.program.parent.mkdir()
    laptop.program.touch()
    for name in ("git", "cat", "ssh"):
        (laptop.programs / name).symlink_to(shutil.which(name) or "missing")
    for name in [name for name in os.environ if not name.startswith(("PYTEST_", "PYTHON"))]:
        monkeypatch.delenv(name)
    variables = {"HOME": laptop.home, "PATH": laptop.programs, "SPENDWEB_URL": server.url, "SPENDWEB_TOKEN": "ann-1"}
    for name, value in (variables | {"COLUMNS": 120}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(laptop.home)
    monkeypatch.setattr(calling, "time", SimpleNamespace(sleep=laptop.pauses.append, monotonic=time.monotonic))
    monkeypatch.setattr(background, "start_sync", lambda: laptop.background_syncs.append("started"))
    monkeypatch.setattr(background, "start", lambda *arguments: laptop.renewals.append(arguments))
    monkeypatch.setattr(hook_status, "managed_folder", lambda agent: laptop.managed / agent)
    monkeypatch.setattr(scheduler, "_cron_is_running", lambda: True)
    for limit in ("SEND_SECONDS", "RECEIPT_SECONDS", "CHECK_SECONDS"):  # A busy machine must not switch blocking off.
        monkeypatch.setattr(blocking, limit, 120)
    return laptop


@pytest.fixture
def signed_in(laptop, server, monkeypatch):
    """The laptop with a saved login in place of the variables."""
    assert laptop.run("login").code == 0
    monkeypatch.delenv("SPENDWEB_URL")
    monkeypatch.delenv("SPENDWEB_TOKEN")
    server.calls.clear()
    return laptop
