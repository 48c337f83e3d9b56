"""A sync every few minutes from the user's own scheduler: launchd, systemd, cron or Task Scheduler."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ingest.push import background, disk, shell
from ingest.push.changes import Change, Command, Step, difference, run, text_of
from ingest.push.problems import Problem
from ingest.sources.agents import VARIABLES

EVERY_MINUTES = 5
NAME = "spendweb-push"
CRON_MARK = f"# {NAME}"
TASK_SCHEDULER = "Task Scheduler"

# A scheduler starts with an empty environment, and these say where the files are and how to reach the server.
CARRIED_VARIABLES = sorted({*VARIABLES, "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"})
PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy")


def available() -> str:
    """The scheduler that would run a job on this machine, if there is one."""
    if sys.platform == "win32":
        return TASK_SCHEDULER
    if sys.platform == "darwin":
        return "launchd"
    if run("systemctl", "--user", "show-environment").returncode == 0:
        return "systemd"
    return "cron" if shutil.which("crontab") and _cron_is_running() else ""


def installed() -> str:
    if sys.platform == "win32":
        return TASK_SCHEDULER if run("schtasks", "/Query", "/TN", _task_name()).returncode == 0 else ""
    if _launch_agent().exists():
        return "launchd"
    if _systemd_unit("timer").exists():
        return "systemd"
    return "cron" if CRON_MARK in run("crontab", "-l").stdout else ""


def active() -> str:
    """The installed scheduler, if it is also running."""
    match kind := installed():
        case "launchd":
            is_running = run("launchctl", "print", f"gui/{os.getuid()}/{NAME}").returncode == 0
        case "systemd":
            is_running = run("systemctl", "--user", "is-active", f"{NAME}.timer").returncode == 0
        case "cron":
            is_running = _cron_is_running()
        case _:
            is_running = True
    return kind if is_running else ""


def plan(kind: str, program: list[str]) -> list[Step]:
    """Leaves the given scheduler as the only one that syncs, or none."""
    plans = {"launchd": _launchd, "systemd": _systemd, "cron": _cron, TASK_SCHEDULER: _task_scheduler}
    present = installed()
    steps = plans[present]([], {}) if present and present != kind else []
    if kind:
        # A proxy with a password in it stays out, as others can read a job's command line.
        names = [*CARRIED_VARIABLES, *(name for name in PROXY_VARIABLES if "@" not in os.environ.get(name, ""))]
        variables = {name: os.environ[name] for name in names if os.environ.get(name)}
        steps += plans[kind]([*program, "sync", "--quiet"], variables)
    return steps


def _launch_agent() -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{NAME}.plist"


def _systemd_unit(suffix: str) -> Path:
    return disk.config_folder() / "systemd" / "user" / f"{NAME}.{suffix}"


def _file(path: Path, text: str | None) -> list[Step]:
    before = text_of(path)
    return [] if before == text else [Change(path, before, text)]


def _launchd(command: list[str], variables: dict[str, str]) -> list[Step]:
    import plistlib

    path, domain = _launch_agent(), f"gui/{os.getuid()}"
    unload = Command(("launchctl", "bootout", f"{domain}/{NAME}"), may_fail=True)
    if not command:
        return [unload, *_file(path, None)]
    job = {
        "Label": NAME,
        "ProgramArguments": command,
        "EnvironmentVariables": variables,
        "StartInterval": EVERY_MINUTES * 60,
        "RunAtLoad": True,
    }
    load = Command(("launchctl", "bootstrap", domain, str(path)))
    return [unload, *_file(path, plistlib.dumps(job).decode()), load]


def _systemd(command: list[str], variables: dict[str, str]) -> list[Step]:
    service, timer = _systemd_unit("service"), _systemd_unit("timer")
    if not command:
        stop = Command(("systemctl", "--user", "disable", "--now", timer.name), may_fail=True)
        reload = Command(("systemctl", "--user", "daemon-reload"), may_fail=True)
        return [stop, *_file(timer, None), *_file(service, None), reload]
    head = "[Unit]\nDescription=Send AI agent usage to Spendweb\n\n"
    environment = "".join(f"Environment={_systemd_word(f'{name}={value}')}\n" for name, value in variables.items())
    start = " ".join(map(_systemd_word, command))
    return [
        *_file(service, f"{head}[Service]\nType=oneshot\n{environment}ExecStart={start}\n"),
        *_file(
            timer,
            f"{head}[Timer]\nOnActiveSec=10s\nOnUnitInactiveSec={EVERY_MINUTES}min\n\n"
            "[Install]\nWantedBy=timers.target\n",
        ),
        Command(("systemctl", "--user", "daemon-reload")),
        Command(("systemctl", "--user", "enable", "--now", timer.name)),
    ]


def _systemd_word(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n")
    return f'"{escaped}"'


def _cron(command: list[str], variables: dict[str, str]) -> list[Step]:
    listed = run("crontab", "-l")
    if listed.returncode and "no crontab" not in listed.stderr.lower():
        # Writing over a table that could not be read would lose the person's other jobs.
        raise Problem(f"Cannot read your crontab: {listed.stderr.strip()}")
    lines = [line for line in listed.stdout.splitlines() if not line.endswith(CRON_MARK)]
    if command:
        job = shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()), *command])
        lines.append(f"*/{EVERY_MINUTES} * * * * {job} >/dev/null 2>&1 {CRON_MARK}".replace("%", r"\%"))
    table = "".join(f"{line}\n" for line in lines)
    if table == listed.stdout:
        return []
    return [Command(("crontab", "-"), stdin=table, effect=difference(listed.stdout, table))]


def _cron_is_running() -> bool:
    """WSL and containers often have `crontab` and no daemon to read it."""
    import psutil

    return any(process.info["name"] in ("cron", "crond") for process in psutil.process_iter(["name"]))


def _task_name() -> str:
    """All users of a machine share one list of tasks."""
    return f"{NAME} for {os.environ.get('USERNAME', 'user')}"


def _task_scheduler(command: list[str], variables: dict[str, str]) -> list[Step]:
    """A task gets the person's saved environment variables by itself."""
    if not command:
        return [Command(("schtasks", "/Delete", "/F", "/TN", _task_name()))]
    windowless = Path(sys.executable).with_name("pythonw.exe")  # Or a console would flash every few minutes.
    if windowless.exists():
        command = [str(windowless), *background.AS_MODULE, *command[-2:]]
    program, arguments, name = map(
        shell.powershell_quote, (command[0], subprocess.list2cmdline(command[1:]), _task_name())
    )
    # schtasks has no option for batteries, and by default a task does not start on one.
    script = (
        "$ErrorActionPreference = 'Stop'; "
        f"Register-ScheduledTask -Force -TaskName {name} "
        f"-Action (New-ScheduledTaskAction -Execute {program} -Argument {arguments}) "
        "-Trigger (New-ScheduledTaskTrigger -Once -At (Get-Date) "
        f"-RepetitionInterval (New-TimeSpan -Minutes {EVERY_MINUTES})) "
        "-Settings (New-ScheduledTaskSettingsSet -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries "
        "-StartWhenAvailable -ExecutionTimeLimit (New-TimeSpan -Hours 1))"
    )
    return [Command(("powershell", "-NoProfile", "-NonInteractive", "-Command", script))]
