import dataclasses
import json
import shutil
import sqlite3
import subprocess
import sys

import pytest

from ingest.push import outbox, settings, state
from ingest.sources.agents import AGENTS

AWAY = (503, {"detail": "The database is away."}, {})


def test_only_changed_files_are_sent_and_many_share_a_request(laptop, server):
    for name in "abc":
        laptop.write_session(name, f"msg_{name}")
    assert "3 files" in laptop.run("sync").out
    assert len(server.to("uploads")) == 1
    assert server.take_ids() == ["msg_a", "msg_b", "msg_c"]
    laptop.write_session("b", "msg_d")
    laptop.run("sync")
    assert server.take_ids() == ["msg_b", "msg_d"]


def test_a_sync_with_nothing_new_still_reaches_the_server(laptop, server):
    laptop.write_session("a", "msg_a")
    laptop.run("sync")
    server.calls.clear()
    assert "Nothing new" in laptop.run("sync").out
    assert (server.to("uploads"), server.report["agents"]) == ([], ["claude-code"])


def test_of_a_grown_file_only_the_last_part_is_sent_again(laptop, server):
    laptop.write_session("a", *(f"msg_{number:05}" for number in range(12_000)))
    laptop.run("sync")
    assert len(set(server.take_ids())) == 12_000
    laptop.write_session("a", "msg_new")
    laptop.run("sync")
    resent = server.take_ids()
    assert "msg_new" in resent
    assert "msg_05000" not in resent


@pytest.mark.parametrize("change", ["token", "allow-list", "reader", "answer on billing", "--all"])
def test_everything_is_sent_again_for_a_new(change, laptop, server, monkeypatch):
    laptop.write_session("a", "msg_a")
    laptop.run("sync")
    server.calls.clear()
    if change == "token":
        monkeypatch.setenv("SPENDWEB_TOKEN", "bob-1")
    elif change == "allow-list":
        old = AGENTS["claude-code"]

        def reduce_file(path, skipped):
            for part in old.reduce_file(path, skipped):
                part.version += 1
                yield part

        new = dataclasses.replace(old, version=old.version + 1, reduce_file=reduce_file)
        monkeypatch.setitem(AGENTS, "claude-code", new)
        server.device["sources"]["claude-code"][0] += 1
    elif change == "reader":
        server.device["sources"]["claude-code"][1] += 1
    elif change == "answer on billing":
        laptop.run("login", "--billing", "metered")
    laptop.run("sync", *["--all"] * (change == "--all"))
    assert server.take_ids() == ["msg_a"]


def test_a_new_way_of_paying_is_not_declared_for_the_past(laptop, server):
    laptop.write_session("a", "msg_a")
    laptop.run("login", "--billing", "metered")
    laptop.run("sync")
    laptop.run("login", "--billing", "subscription")
    laptop.write_session("b", "msg_b")
    laptop.run("sync")
    assert [part["declared"] for part in server.take_parts()] == ["metered", "subscription"]


def test_a_dry_run_prints_the_very_bytes_and_leaves_no_trace(laptop, server):
    laptop.write_session("a", "msg_a", text="the secret")
    before = set(laptop.home.rglob("*"))
    shown = laptop.run("sync", "--dry-run").out
    assert (server.calls, set(laptop.home.rglob("*"))) == ([], before)
    laptop.run("sync")
    assert server.to("uploads")[0].body.decode() == shown
    assert "msg_a" in shown
    assert "the secret" not in shown


def test_a_dry_run_needs_no_login(laptop, monkeypatch):
    monkeypatch.delenv("SPENDWEB_URL")
    laptop.write_session("a", "msg_a")
    assert "msg_a" in laptop.run("sync", "--dry-run").out


def test_it_waits_as_long_as_the_server_asks(laptop, server):
    replies = iter([(429, {}, {"Retry-After": "7"}), AWAY, {"id": "u1"}])
    server.replies["uploads"] = lambda call: next(replies)
    laptop.write_session("a", "msg_a")
    assert laptop.run("sync").code == 0
    assert (laptop.pauses, server.take_ids()) == ([7, 1], ["msg_a"])


def test_an_interrupted_sync_resumes_after_the_last_acknowledged_bundle(laptop, server, monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_BUNDLE_BYTES", 1)
    for name in "abc":
        laptop.write_session(name, f"msg_{name}")
    server.replies["uploads"] = lambda call: AWAY if server.to("uploads") else {"id": "u1"}
    failed = laptop.run("sync")
    assert (failed.code, "The database is away." in failed.err) == (1, True)
    first = server.take_ids()
    assert "The database is away." in laptop.run("status").out
    server.replies["uploads"] = {"id": "u1"}
    laptop.run("sync")
    assert len(first) == 1
    assert sorted(first + server.take_ids()) == ["msg_a", "msg_b", "msg_c"]


def test_a_refused_part_holds_up_no_other_and_is_tried_again(laptop, server):
    server.replies["uploads"] = lambda call: (400, {"detail": "Bad."}, {}) if b"msg_b" in call.body else {"id": "u1"}
    for name in "abc":
        laptop.write_session(name, f"msg_{name}")
    assert "b.jsonl: not accepted" in laptop.run("sync").err
    assert server.take_ids() == ["msg_a", "msg_c"]
    server.replies["uploads"] = {"id": "u1"}
    laptop.run("sync")
    assert server.take_ids() == ["msg_b"]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((401, {}, {}), "does not accept this access token"),
        ((400, {"detail": "Unknown host."}, {}), "Unknown host."),
        ((307, {}, {"Location": "/sign-in"}), "redirects to /sign-in"),
        ("Welcome to the hotel's network", "did not answer as a Spendweb server"),
    ],
)
def test_nothing_counts_as_sent_without_an_acknowledgement(reply, words, laptop, server):
    laptop.write_session("a", "msg_a")
    server.replies["uploads"] = reply
    failed = laptop.run("sync")
    assert (failed.code, words in failed.err) == (1, True)
    assert "msg_a" in laptop.run("sync", "--dry-run").out


def test_broken_files_and_lines_are_reported_and_stop_nothing_else(laptop, server):
    with laptop.write_session("a", "msg_a").open("a") as file:
        file.write('{"type": "assistant", "message": {"usage": "the secret\n')
    damaged = laptop.home / ".codex/sessions/2026/06/12/rollout-1.jsonl.zst"
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(b"\x28\xb5\x2f\xfd" + b"\xff" * 50)
    done = laptop.run("sync")
    assert (done.code, server.take_ids()) == (0, ["msg_a"])
    assert "a.jsonl: skipped 1 (line 2)" in done.err
    assert "rollout-1.jsonl.zst: not read" in done.err
    assert "the secret" not in done.err


def test_a_worktree_and_a_deleted_subfolder_get_the_remote_without_its_credentials(laptop, server):
    shop, tree = laptop.home / "shop", laptop.home / "tree"
    subprocess.run(["git", "init", "-q", shop], check=True)
    for command in (
        "remote add fork git@example.com:ann/shop.git",
        "remote add origin https://ann:hunter2@example.com/acme/shop.git",
        "-c user.name=Ann -c user.email=ann@example.com commit -q --allow-empty -m Start",
        f"worktree add -q {tree}",
    ):
        subprocess.run(["git", "-C", shop, *command.split()], check=True)
    subprocess.run(["git", "init", "-q", laptop.home], check=True)
    subprocess.run(["git", "remote", "add", "origin", "git@example.com:ann/dotfiles"], check=True)
    for name, folder in {"a": tree, "b": shop / "gone", "c": laptop.home / "notes"}.items():
        laptop.write_session(name, f"msg_{name}", folder=folder)
    laptop.run("sync")
    parts = server.take_parts()
    remotes = {part["folder"].rpartition("/")[2]: part.get("remote") for part in parts}
    assert remotes == {"tree": "example.com/acme/shop", "gone": "example.com/acme/shop", "notes": None}
    assert "hunter2" not in json.dumps(parts)


def test_syncs_that_start_together_send_each_file_once(laptop, server):
    for name in "abc":
        laptop.write_session(name, f"msg_{name}")
    syncs = [subprocess.Popen([sys.executable, "-m", "ingest.push", "sync", "--quiet"]) for _ in range(2)]
    assert [sync.wait() for sync in syncs] == [0, 0]
    assert server.take_ids() == ["msg_a", "msg_b", "msg_c"]


def test_waiting_prints_the_receipt_and_fails_with_it(laptop, server):
    laptop.write_session("a", "msg_a")
    assert "Requests: 1 new." in laptop.run("sync", "--wait").out
    server.replies["uploads/u1"] = {"state": "failed", "error": "A parser broke."}
    failed = laptop.run("sync", "--wait", "--all")
    assert (failed.code, "A parser broke." in failed.err) == (1, True)


def test_after_a_restore_only_what_the_backup_lacks_is_sent_again(laptop, server):
    laptop.write_session("before", "msg_before")
    laptop.run("sync")
    backup = server.checkpoint
    laptop.write_session("after", "msg_after")
    laptop.run("sync")
    server.checkpoint = backup
    server.calls.clear()
    assert "restore" in laptop.run("sync").err
    assert server.take_ids() == ["msg_after"]
    assert (laptop.run("sync").err, server.take_ids()) == ("", [])


def test_what_only_a_hook_sent_before_a_restore_is_sent_again(laptop, server):
    transcript = laptop.write_session("a", "msg_a")
    laptop.run("hook", stdin={"hook_event_name": "SessionEnd", "transcript_path": str(transcript)})
    assert server.take_ids() == ["msg_a"]
    laptop.run("sync")
    assert server.take_ids() == ["msg_a"]


def test_a_restore_in_the_middle_of_a_sync_loses_nothing(laptop, server):
    laptop.write_session("a", "msg_a")
    laptop.run("sync")
    laptop.write_session("b", "msg_b")
    server.replies["uploads"] = lambda call: setattr(server, "checkpoint", 0) or {"id": "u1"}
    assert laptop.run("sync").code == 1
    server.replies["uploads"] = {"id": "u1"}
    server.calls.clear()
    laptop.run("sync")
    assert server.take_ids() == ["msg_a", "msg_b"]


@pytest.mark.parametrize("server_has", ["no reader", "an older one"])
def test_what_the_server_cannot_read_yet_waits_for_its_upgrade(server_has, laptop, server):
    laptop.write_session("a", "msg_a")
    versions = server.device["sources"].pop("claude-code")
    if server_has == "an older one":
        server.device["sources"]["claude-code"] = [versions[0] - 1, 1]
    assert "cannot read Claude Code’s files yet" in laptop.run("sync").err
    assert ("cannot read" in server.report["problems"][0], server.take_ids()) == (True, [])
    server.device["sources"]["claude-code"] = versions
    laptop.run("sync")
    assert server.take_ids() == ["msg_a"]


def test_the_first_releases_state_carries_over(laptop, server):
    agent, file = AGENTS["claude-code"], laptop.write_session("a", "msg_a")
    server.device["sources"]["claude-code"] = [agent.version, 1]
    path = laptop.write(".local/state/spendweb/sent.sqlite3", "")
    stamp = f"v{agent.version} {file.stat().st_size}:{file.stat().st_mtime_ns} False []"
    with sqlite3.connect(path) as database:
        database.executescript(state.MIGRATIONS[0])
        destination = settings.Login(server.url, "ann-1").destination
        database.execute("INSERT INTO files VALUES (?, ?, ?, '')", [destination, bytes(file), stamp])
    laptop.write_session("b", "msg_b")
    laptop.run("sync")
    assert server.take_ids() == ["msg_b"]


def test_format_drift_reaches_the_server_and_the_status(signed_in, server):
    path = signed_in.write_session("a", "msg_a")
    path.write_text(path.read_text().replace('"output_tokens": 0', '"output_tokens": 0, "dream_tokens": 5'))
    signed_in.run("sync")
    assert any("dream_tokens" in problem for problem in server.report["problems"])
    assert [part["source"] for part in server.take_parts()] == ["claude-code", "format-drift"]
    assert "dream_tokens" in signed_in.run("status").out


@pytest.mark.skipif(not shutil.which("ssh"), reason="It needs OpenSSH.")
@pytest.mark.parametrize(
    ("remote", "host"),
    [
        ("git@work:acme/shop.git", "git.example.com"),
        ("ssh://git@git.example.com-work/acme/shop", "git.example.com"),
        ("git@tunnel.example.com:acme/shop.git", "tunnel.example.com"),
        ("git@git.example.org:acme/shop.git", "git.example.org"),
        ("https://work/acme/shop", "work"),
    ],
)
def test_an_ssh_alias_gives_the_real_host(remote, host, laptop, server):
    hosts = {"work *-work": "git.example.com", "tunnel.example.com": "127.0.0.1", "*.org": "ssh.git.example.org"}
    laptop.write(".ssh/config", "".join(f"Host {alias}\n  HostName {real}\n" for alias, real in hosts.items()))
    subprocess.run(["git", "init", "-q", "shop"], check=True)
    subprocess.run(["git", "-C", "shop", "remote", "add", "origin", remote], check=True)
    laptop.write_session("a", "msg_a", folder=laptop.home / "shop")
    meta = {"id": "t1", "cwd": str(laptop.home / "shop"), "git": {"repository_url": remote}}
    row = {"timestamp": "2026-06-12T12:00:00Z", "type": "session_meta", "payload": meta}
    laptop.write(".codex/sessions/rollout-1.jsonl", json.dumps(row) + "\n")
    laptop.run("sync")
    assert [part["remote"] for part in server.take_parts()] == [f"{host}/acme/shop"] * 2
