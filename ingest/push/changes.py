"""A change to the laptop's set-up, which can be shown before it is made."""

import difflib
import shlex
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ingest.push import disk
from ingest.push.background import NO_WINDOW
from ingest.push.problems import Problem


@dataclass(frozen=True)
class Change:
    path: Path
    before: str | None  # None where there is no file.
    after: str | None

    def describe(self) -> str:
        verb = "Create" if self.before is None else "Delete" if self.after is None else "Change"
        return f"{verb} {self.path}\n{difference(self.before or '', self.after or '')}"

    def apply(self) -> None:
        if text_of(self.path) != self.before:
            raise Problem(f"{self.path} changed in the meantime and was left alone. Run the command again.")
        if self.after is None:
            self.path.unlink()
        else:
            mode = 0o600 if self.before is None else stat.S_IMODE(self.path.stat().st_mode)
            disk.write_whole(self.path, self.after, mode)


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    may_fail: bool = False
    stdin: str = ""
    effect: str = ""  # Shown with the command, where its words do not say what it changes.

    def describe(self) -> str:
        return f"Run {shlex.join(self.words)}\n{self.effect}".rstrip()

    def apply(self) -> None:
        done = run(*self.words, stdin=self.stdin)
        if done.returncode and not self.may_fail:
            raise Problem(f"`{shlex.join(self.words)}` failed: {done.stderr.strip()}")


Step = Change | Command


def run(
    *words: str, stdin: str = "", timeout_seconds: float = 30, environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """A program that is missing or hangs counts as one that failed."""
    try:
        return subprocess.run(
            words,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout_seconds,
            env=environment,
            creationflags=NO_WINDOW,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(words, 127, "", str(error))


def text_of(path: Path) -> str | None:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except (OSError, UnicodeDecodeError) as error:
        raise Problem(f"Cannot read {path}: {error}") from error


def difference(before: str, after: str) -> str:
    """Without context lines, which in an agent's settings may hold keys."""
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm=""))
    return "\n".join(line for line in lines[2:] if not line.startswith("@@"))
