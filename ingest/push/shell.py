"""Commands as text for the shell that an agent runs them in: sh, or on Windows Git Bash or PowerShell."""

import base64
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

ENCODED = "base64:"  # No quoting means the same in Git Bash and PowerShell, so such an argument is encoded.
_PLAIN = re.compile(r"[\w:/.=+-]+", re.ASCII)


def command_line(words: Sequence[str]) -> str:
    """On Windows, plain words work in any shell. Anything else is for PowerShell, and starts with `&`."""
    if sys.platform != "win32":
        return shlex.join(words)
    words = [word.replace("\\", "/") for word in words]
    line = " ".join(word if _PLAIN.fullmatch(word) else powershell_quote(word) for word in words)
    return line if _PLAIN.fullmatch(words[0]) else f"& {line}"


def needs_powershell(line: str) -> bool:
    return line.startswith("& ")


def for_any_shell(line: str) -> str:
    """For the status line, whose settings cannot name a shell."""
    return f'powershell -NoProfile -Command "{line}"' if needs_powershell(line) else line


def powershell_quote(text: str) -> str:
    """PowerShell also takes typographic quotes for the end of a string."""
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"


def wrap(command: str) -> str:
    """A person's own status line command as one argument of ours."""
    return ENCODED + base64.b64encode(command.encode()).decode() if sys.platform == "win32" else command


def unwrap(argument: str) -> str:
    return base64.b64decode(argument.removeprefix(ENCODED)).decode() if argument.startswith(ENCODED) else argument


def wrapped_command(argument: str) -> list[str]:
    """Runs it in the shell that Claude Code would have chosen."""
    if sys.platform != "win32":
        return ["/bin/sh", "-c", unwrap(argument)]
    if bash := _git_bash():
        return [bash, "-c", unwrap(argument)]
    return ["powershell", "-NoProfile", "-Command", unwrap(argument)]


def _git_bash() -> str | None:
    """The `bash` on the PATH is often WSL's."""
    git = shutil.which("git")
    beside_git = [folder / "bin" / "bash.exe" for folder in Path(git).parents] if git else []
    return os.environ.get("CLAUDE_CODE_GIT_BASH_PATH") or next(map(str, filter(Path.is_file, beside_git)), None)
