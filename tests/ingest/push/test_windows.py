"""What differs on Windows. tests/integration runs the same commands in PowerShell."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from ingest.push import scheduler, shell


@pytest.fixture
def on_windows(monkeypatch):
    for module in (shell, scheduler):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32", executable=sys.executable))


@pytest.mark.parametrize(
    ("program", "line"),
    [
        (r"C:\Users\ann\.local\bin\spendweb-push.exe", "C:/Users/ann/.local/bin/spendweb-push.exe"),
        (r"C:\Users\Ann O'Neil\spendweb-push.exe", "& 'C:/Users/Ann O''Neil/spendweb-push.exe'"),
    ],
)
def test_a_command_is_plain_or_quoted_for_powershell(program, line, on_windows):
    assert shell.command_line([program]) == line


def test_install_adds_a_task_and_powershell_hooks_and_uninstall_undoes_it(signed_in, on_windows):
    theirs = {"statusLine": {"type": "command", "command": 'echo "it\'s $HOME"'}}
    settings = signed_in.write(".claude/settings.json", theirs)
    signed_in.add_program("powershell", 'echo "$4" > "$HOME/task"')
    signed_in.add_program("schtasks", 'if [ "$1" = /Query ]; then [ -s "$HOME/task" ]; else : > "$HOME/task"; fi')
    assert "(Task Scheduler)" in signed_in.run("install", "--statusline", "--yes").out
    assert "-AllowStartIfOnBatteries" in (signed_in.home / "task").read_text()
    [hook] = json.loads(settings.read_text())["hooks"]["Stop"][0]["hooks"]
    assert (hook["command"], hook["shell"]) == (f"& '{signed_in.program}' hook", "powershell")
    signed_in.run("uninstall", "--yes")
    assert (json.loads(settings.read_text()), (signed_in.home / "task").read_text()) == (theirs, "")


def test_output_survives_code_page_1252(laptop, server):
    server.replies["budgets/check"] = {"allowed": False, "reason": "予算 ≥ 100%"}
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-m", "ingest.push", "check"], env=environment, capture_output=True)
    assert (done.stdout.decode(), done.stderr) == ("Blocked. 予算 ≥ 100%\n", b"")
