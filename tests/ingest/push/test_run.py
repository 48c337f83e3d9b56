import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from ingest.push import run

ALLOWED, OVER = {"allowed": True}, {"allowed": False, "reason": "The budget CI is used up."}
WAIT = f"{sys.executable} -c 'import time; time.sleep(600)'"


@pytest.fixture
def agent(laptop, monkeypatch):
    """Writes a `claude` that leaves one request in a new session, and then runs the given script."""
    monkeypatch.setattr(run, "POLL_SECONDS", 0.01)

    def write(script, folder=laptop.home):
        transcript = laptop.write_session("job", "msg_job", folder=folder)
        transcript.rename(laptop.home / "reply")
        laptop.add_program("claude", f'cat "$HOME/reply" > {transcript}\n{script}')

    return write


def test_it_sends_the_commands_usage_with_its_tags_and_keeps_the_exit_code(laptop, server, agent):
    laptop.write_session("older", "msg_older")
    agent('echo "$1"; exit 3')
    done = laptop.run("run", "--tag", "job=nightly", "--", "claude", "--help")
    assert (done.code, done.out) == (3, "--help\n")
    assert server.calls[0].query == {"agent": "claude-code", "project": "home", "tag:job": "nightly"}
    assert server.report["is_job"] is True
    [part] = server.take_parts()
    assert ("msg_job" in str(part), part["tags"], "tags_from" in part) == (True, {"job": "nightly"}, True)


def test_a_session_in_another_folder_gets_no_tags(laptop, server, agent):
    agent("", folder="/srv/elsewhere")
    laptop.run("run", "--tag", "job=nightly", "--", "claude")
    assert ["tags" in part for part in server.take_parts()] == [False]


def test_it_stops_the_command_and_its_children_once_the_budget_is_used_up(laptop, server, agent):
    pid = laptop.home / "pid"
    agent(f'{WAIT} & echo $! > "$HOME/pid"; cat "$HOME/reply" >> "$HOME"/.claude/projects/-a-project/job.jsonl; wait')
    server.replies["budgets/check"] = lambda call: OVER if pid.exists() and pid.read_text() else ALLOWED
    done = laptop.run("run", "--", "claude")
    assert (done.code, "The budget CI is used up." in done.err, set(server.take_ids())) == (75, True, {"msg_job"})
    child = int(pid.read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("reply", "options", "code"),
    [(OVER, [], 75), ((401, {}, {}), [], 1), ((503, {}, {}), ["--fail-closed"], 75), ((503, {}, {}), [], 0)],
)
def test_the_command_starts_only_if_the_first_check_lets_it(reply, options, code, laptop, server, agent):
    agent("echo started")
    server.replies["budgets/check"] = reply
    done = laptop.run("run", *options, "--", "claude")
    assert (done.code, "started" in done.out, bool(done.err)) == (code, code == 0, True)


def test_an_agent_that_its_own_hook_blocked_does_not_exit_with_0(laptop, server, agent):
    request = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "s1"})
    agent(f"echo '{request}' | {sys.executable} -m ingest.push hook")
    server.replies["budgets/check"] = lambda call: OVER if "session" in call.query else ALLOWED
    done = laptop.run("run", "--", "claude")
    assert (done.code, "The budget CI is used up." in done.err) == (75, True)


def test_a_failed_upload_is_named_and_does_not_fail_the_job(laptop, server, agent):
    agent("")
    server.replies["uploads"] = (503, {}, {})
    done = laptop.run("run", "--", "claude")
    assert (done.code, "Not all usage was sent" in done.err) == (0, True)


def test_a_cancelled_job_still_sends_its_usage(laptop, server, agent):
    agent(f"echo started; exec {WAIT}")
    command = [sys.executable, "-m", "ingest.push", "run", "--", "claude"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as job:
        job.stdout.readline()
        os.kill(job.pid, signal.SIGTERM)
    assert (job.returncode, set(server.take_ids())) == (128 + signal.SIGTERM, {"msg_job"})


def test_a_missing_command_is_named(laptop):
    done = laptop.run("run", "--", "no-such-agent")
    assert (done.code, "no-such-agent" in done.err) == (127, True)
