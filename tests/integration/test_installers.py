"""Connect's scripts in real sh and PowerShell, with real uv. No scheduler is on the PATH, so none is touched."""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder
from playwright.sync_api import expect

from ingest.push import scheduler, shell
from spendweb.pages.connect import snippets
from tests.support.client import BUILD, build_client_package
from tests.support.live import PROGRAMS
from tests.support.programs import certificate, from_conda, from_system

REPLY = {"id": "", "model": "claude-sonnet-4-6", "usage": {"input_tokens": 100_000, "output_tokens": 0}}


class Machine:
    def __init__(self, folder):
        self.home, self.programs = folder / "Ann O’Neil's $home", folder / "bin"
        self.client = self.home / ".local/bin/spendweb-push"
        self.programs.mkdir()
        for name in ("sh", "env", "curl", "realpath", "dirname", "ln"):
            (self.programs / name).symlink_to(from_system(name, name))
        (self.programs / "uv").symlink_to(PROGRAMS / "uv")
        (self.programs / "python3").symlink_to(Path(sys.executable).resolve())
        self.variables = {
            name: value for name, value in os.environ.items() if re.match("UV_|SSL_|.*_PROXY", name.upper())
        }
        self.variables |= {"HOME": str(self.home), "PATH": str(self.programs), "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        self.variables |= {"UV_CACHE_DIR": str(folder.parent / "uv"), "UV_PYTHON_DOWNLOADS": "never"}
        self.variables |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        self.variables["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"
        row = {"type": "assistant", "sessionId": folder.name, "timestamp": "2026-06-12T12:00:00Z", "cwd": "/src/shop"}
        (transcript := self.home / ".claude/projects/shop/1.jsonl").parent.mkdir(parents=True)
        transcript.write_text(json.dumps(row | {"message": REPLY | {"id": f"msg_{folder.name}"}}) + "\n")

    def add_program(self, name, script):
        (self.programs / name).unlink(missing_ok=True)
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def start(self, *command):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(
            command, env=self.variables, cwd=self.home, text=True, start_new_session=True, **streams
        )

    def run(self, *command, stdin="", code=0):
        process = self.start(*command)
        output = process.communicate(stdin)[0]
        assert process.returncode == code, output
        return output


@pytest.fixture
def machine(tmp_path):
    build_client_package()
    return Machine(tmp_path)


@pytest.fixture(scope="module")
def powershell():
    program = from_conda("powershell", "pwsh")
    dotnet = program.parents[1] / "lib/dotnet"  # conda's activation would set this.
    return ["env", f"DOTNET_ROOT={dotnet}", program, "-NoProfile", "-NonInteractive", "-Command"]


@pytest.fixture(params=["sh", "ps1"])
def kind(request):
    return request.param


@pytest.fixture
def interpreter(kind, request, settings, live):
    settings.PUBLIC_URL = live.url
    return ["sh", "-c"] if kind == "sh" else request.getfixturevalue("powershell")


def test_one_line_installs_signs_in_through_the_browser_and_syncs(kind, interpreter, machine, live, page):
    email = f"one-line-{kind}@example.com"
    live.push_token(email)
    live.sign_in(page, email)
    with machine.start(*interpreter, snippets.install_line(kind)) as process:
        shown = ""
        while not (link := re.search(r"http\S+/activate\S+", shown)):
            line = process.stdout.readline()
            assert line, shown
            shown += line
        page.goto(link[0])
        page.get_by_role("button", name="Sign in this device").click()
        shown += process.communicate()[0]
    assert process.returncode == 0, shown
    assert live.spend(user=email)["totals"]["requests"] == 1
    page.goto("/devices")
    expect(page.locator("tbody")).to_contain_text(re.compile(r"Working.*On in Claude Code", re.S))
    [hook] = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]["PreToolUse"][0]["hooks"]
    assert machine.run("sh", "-c", hook["command"], stdin='{"hook_event_name": "PreToolUse"}') == "{}\n"


def test_the_unattended_script_enrols_and_can_run_again(kind, interpreter, machine, live):
    key = live.call("POST", "/api/v1/enrolment-keys", json={"name": "All", "domains": ["example.com"]})
    script, email = snippets.enrolment_script(kind, key["key"]), f"enrolled-{kind}@example.com"
    machine.add_program("id", "echo 1000")
    assert "SPENDWEB_EMAIL" in machine.run(*interpreter, script, code=1)
    machine.variables["SPENDWEB_EMAIL"] = email
    assert "Blocking is active in Claude Code" in machine.run(*interpreter, script)
    live.send("DELETE", f"/api/v1/enrolment-keys/{key['id']}")
    assert "Nothing to change" in machine.run(*interpreter, script)
    assert live.spend(user=email)["totals"]["requests"] == 1


@pytest.mark.parametrize(
    ("system", "program", "arguments"),
    [
        ("Linux", "runuser", "-u ann -- env XDG_RUNTIME_DIR=/run/user/1001 sh -seu"),
        ("Darwin", "launchctl", "asuser 1001 sudo -H -u ann sh -seu"),
    ],
)
def test_as_root_the_script_hands_over_to_the_user_without_showing_the_key(system, program, arguments, machine):
    stand_ins = {"id": '[ "${2:-}" ] && echo 1001 || echo 0', "uname": f"echo {system}", "stat": "echo ann"}
    stand_ins |= {"loginctl": "echo 120 gdm; echo 1001 ann", program: 'echo "$*"'}
    for name, script in stand_ins.items():
        machine.add_program(name, script)
    (machine.programs / "awk").symlink_to(shutil.which("awk"))
    assert machine.run("sh", "-c", snippets.enrolment_script("sh", "the-key")).strip() == arguments


def test_without_uv_it_is_installed_first(machine, live, settings):
    settings.PUBLIC_URL, package = live.url, build_client_package()
    (machine.programs / "uv").unlink()
    machine.client.parent.mkdir(parents=True)
    machine.add_program("curl", f"echo 'ln -s {PROGRAMS / 'uv'} \"$UV_INSTALL_DIR/uv\"'")  # In place of uv's installer.
    assert package.version in machine.run("sh", "-s", "--", "--version", stdin=snippets.installer("sh", package))


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_update_replaces_an_older_client_in_place(installer, machine, live):
    package, environment = build_client_package(), machine.home.parent / "environment"
    machine.run("uv", "venv", environment, *["--seed"] * (installer == "pip"))
    machine.run("uv", "pip", "install", "--link-mode", "copy", "--python", environment, package.file)
    [record] = environment.glob("lib/*/site-packages/spendweb_push-*")
    for file in (record / "METADATA", record / "RECORD"):
        file.write_text(file.read_text().replace(package.version, "0.0.1"))
    record.rename(record.with_name("spendweb_push-0.0.1.dist-info"))
    machine.variables |= {"SPENDWEB_URL": live.url, "SPENDWEB_TOKEN": live.push_token(f"{installer}@example.com")}
    client = environment / "bin/spendweb-push"
    assert "spendweb-push update" in machine.run(client, "sync")
    assert f"from 0.0.1 to {package.version}" in machine.run(client, "update")
    assert "up to date" in machine.run(client, "update")


def test_the_servers_wheel_holds_the_clients(machine):
    [server] = WheelBuilder(str(BUILD.parents[1])).build(directory=str(machine.home), versions=["standard"])
    assert f"spendweb/devices/dist/{build_client_package().file.name}" in ZipFile(server).namelist()
    assert "spendweb/pages/connect/scripts/install.ps1" in ZipFile(server).namelist()


def test_hook_commands_and_the_status_line_run_in_powershell(machine, powershell, monkeypatch):
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform="win32"))
    machine.client.parent.mkdir(parents=True)
    machine.client.with_suffix(".exe").symlink_to(PROGRAMS / "spendweb-push")
    program = shell.command_line([f"{machine.client}.exe"])
    managed = json.loads(snippets.claude_managed_settings(windows=True))["hooks"]["PreToolUse"][0]["hooks"][0]
    for command in (f"{program} hook", managed["command"]):
        reply = machine.run(*powershell, command, stdin='{"hook_event_name": "UserPromptSubmit"}')
        assert "Not signed in" in json.loads(reply)["systemMessage"]
    wrapped = shell.wrap('echo "it\'s mine"')
    assert machine.run(*powershell, f"{program} statusline --wrap {wrapped}", stdin="{}") == "it's mine\nSpendweb\n"


def test_the_scheduled_task_gets_its_program_and_arguments_intact(machine, powershell):
    """The ScheduledTasks module exists only on Windows, so functions of the same names stand in for it."""
    [step] = scheduler._task_scheduler([str(machine.client), "sync", "--quiet"], {})
    stand_ins = (
        "function New-ScheduledTaskAction($Execute, $Argument) { $Execute, $Argument }; "
        "function New-ScheduledTaskTrigger([switch]$Once, [datetime]$At, $RepetitionInterval) "
        "{ $RepetitionInterval.TotalMinutes }; "
        "function New-ScheduledTaskSettingsSet {}; "
        "function Register-ScheduledTask([switch]$Force, $TaskName, $Action, $Trigger, $Settings) "
        "{ $Action; $Trigger }; "
    )
    assert machine.run(*powershell, stand_ins + step.words[-1]).splitlines() == [
        str(machine.client),
        "sync --quiet",
        "5",
    ]


def test_https_needs_a_certificate_that_the_machine_trusts(machine):
    class Allows(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 17\r\n\r\n{"allowed": true}')

    context, (trusted, key) = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), certificate(machine.home)
    context.load_cert_chain(trusted, key)
    with HTTPServer(("127.0.0.1", 0), Allows) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"https://localhost:{server.server_port}"
        machine.variables = {"HOME": str(machine.home), "SPENDWEB_URL": url, "SPENDWEB_TOKEN": "any"}
        assert "CERTIFICATE_VERIFY_FAILED" in machine.run(PROGRAMS / "spendweb-push", "check", "--fail-closed", code=1)
        machine.variables["SSL_CERT_FILE"] = str(trusted)
        assert machine.run(PROGRAMS / "spendweb-push", "check", "--fail-closed") == "Allowed.\n"
        server.shutdown()
