"""`run`: starts any agent, sends its usage as it appears, and stops it when a budget is used up."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ingest.push import agents, blocking, disk, git, health, state, sync, tagging
from ingest.push import settings as saved
from ingest.push.files import AgentFile
from ingest.push.hook import BLOCK_FILE_VARIABLE
from ingest.push.pending import Pending
from ingest.push.problems import Problem, Unreachable, warn
from ingest.push.replies import BudgetCheck
from ingest.push.server import Server
from ingest.push.state import FileTags

STOPPED_EXIT_CODE = 75  # EX_TEMPFAIL: it may work later.
NOT_FOUND_EXIT_CODE = 127
POLL_SECONDS = 0.5
CHECK_EVERY_SECONDS = 5  # Without new usage here, others can still use up a shared budget.
GRACE_SECONDS = 5


def run_command(command: Sequence[str], tag_options: Sequence[str], *, fail_closed: bool) -> int:
    """Returns the exit code: the command's own, unless a budget stopped it."""
    if not (program := shutil.which(command[0])):
        warn(f"There is no command {command[0]}. Give one after --, as in `spendweb-push run -- claude -p 'Fix it'`.")
        return NOT_FOUND_EXIT_CODE
    watch = UsageWatch(agents.started_by(command[0]), tagging.given(tag_options), fail_closed=fail_closed)
    with Server(watch.login, attempts=1, timeout_seconds=10) as server, tempfile.TemporaryDirectory() as folder:
        if reason := watch.reason_to_stop(server, is_first=True):
            warn(f"Spendweb did not start the command, because of a budget check. {reason}")
            return STOPPED_EXIT_CODE
        block_file = Path(folder, "blocked")
        tags = ",".join(f"{key}={value}" for key, value in watch.tags.items() if "," not in value)
        environment = {**os.environ, BLOCK_FILE_VARIABLE: str(block_file), "SPENDWEB_TAGS": tags}
        child = subprocess.Popen([program, *command[1:]], env=environment)
        with _passing_on_signals(child):
            try:
                reason = _supervise(child, watch, server)
            finally:
                _stop(child)
                watch.finish()
        # An agent that one of its hooks blocked exits with 0.
        reason = reason or (block_file.read_text(encoding="utf-8") if block_file.exists() else "")
    if reason:
        warn(f"Spendweb stopped the command, because of a budget check. {reason}")
        return STOPPED_EXIT_CODE
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


class UsageWatch:
    """The usage that appears on this machine from now on."""

    def __init__(self, agent: str, tags: dict[str, str], *, fail_closed: bool) -> None:
        self.settings, self.tags = saved.load(), tags
        self.login = saved.current_login(self.settings)
        self._agent, self._fail_closed, self._folder = agent, fail_closed, str(Path.cwd())
        self._query = {f"tag:{key}": value for key, value in tags.items() if not self.settings.excludes(self._folder)}
        self._query |= blocking.check_query(self.settings, self._folder, branch=git.branch_of(self._folder))
        self._started_at, self._checked_at = time.time(), 0.0
        state.note_attempt(self._started_at)  # A later `sync --tag` leaves earlier sessions alone.
        self._stamps = {file.path: file.stamp for file in agents.all_files()}
        self._touched: dict[Path, AgentFile] = {}
        self._warned: set[str] = set()

    def poll(self, server: Server) -> str:
        """Send what is new. Returns the reason to stop the command, if there is one."""
        if changed := self._changed():
            with suppress(Problem, OSError):  # The next poll or `finish` sends it, and the check still decides.
                for upload_id in sync.send_running(self.settings, self.login, server, changed)[-1:]:
                    server.receipt(upload_id, blocking.RECEIPT_SECONDS)
                self._stamps |= {file.path: file.stamp for file in changed}
        elif time.monotonic() - self._checked_at < CHECK_EVERY_SECONDS:
            return ""
        return self.reason_to_stop(server)

    def reason_to_stop(self, server: Server, *, is_first: bool = False) -> str:
        self._checked_at = time.monotonic()
        agent = self._agent or next((file.agent.name for file in self._touched.values()), "")
        try:
            check = server.get("budgets/check", BudgetCheck, self._query | {"agent": agent})
        except Problem as problem:
            if is_first and not isinstance(problem, Unreachable):
                raise  # A wrong access token or address would switch blocking off for good.
            disk.write_note(blocking.FAILURE_NOTE, {"at": time.time(), "reason": str(problem)})
            failure = f"The budget could not be checked. {problem}"
            return failure if self._fail_closed else self._warn_once(failure)
        return self._warn_once(check.notice or "") if check.allowed else blocking.reason_of(check)

    def finish(self) -> None:
        """A failure here does not change the exit code, as the command's work is done."""
        try:
            self._changed()
            files = list(self._touched.values())
            with Server(self.login) as server:
                sync.send_running(self.settings, self.login, server, files)
                report = health.report(self.settings, agents.all_files(), Pending(self.settings, {}, None, {}))
                server.send("PUT", "device", report)
        except (Problem, OSError) as problem:
            warn(f"Not all usage was sent. {problem} `spendweb-push sync` sends the rest.")

    def _changed(self) -> list[AgentFile]:
        changed = [file for file in agents.all_files() if self._stamps.get(file.path) != file.stamp]
        if self.tags:
            given = FileTags(self.tags, self._started_at, self._folder)
            state.save_tags({str(file.path): given for file in changed if file.path not in self._touched})
        self._touched |= {file.path: file for file in changed}
        return changed

    def _warn_once(self, text: str) -> str:
        if text and text not in self._warned:
            self._warned.add(text)
            warn(f"Spendweb: {text}")
        return ""


def _supervise(child: subprocess.Popen[bytes], watch: UsageWatch, server: Server) -> str:
    pause_seconds = POLL_SECONDS
    while True:
        with suppress(subprocess.TimeoutExpired):
            child.wait(pause_seconds)
            return ""
        started = time.process_time()
        try:
            reason = watch.poll(server)
        except (Problem, OSError) as problem:  # Such as a full disk. That is no reason to end the command.
            reason = watch.reason_to_stop(server)
            warn(f"Spendweb: {problem}")
        if reason:
            return reason if child.poll() is None else ""
        pause_seconds = max(POLL_SECONDS, 4 * (time.process_time() - started))  # A long history is slow to search.


def _stop(child: subprocess.Popen[bytes]) -> None:
    """Ends the command with all that it started, as the agent is often a child of a script."""
    if child.poll() is not None:
        return
    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(child.pid).children(recursive=True)
    child.terminate()
    for process in descendants:
        with suppress(psutil.Error):
            process.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)
    child.kill()
    child.wait()
    for process in psutil.wait_procs(descendants, timeout=GRACE_SECONDS / 5)[1]:
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def _passing_on_signals(child: subprocess.Popen[bytes]) -> Iterator[None]:
    """The command decides what a signal means, and its usage is still sent afterwards."""

    def pass_on(number: int, _: object) -> None:
        if number != signal.SIGINT or not (sys.stdin.isatty() or sys.platform == "win32"):  # Ctrl-C reaches both.
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    earlier = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
