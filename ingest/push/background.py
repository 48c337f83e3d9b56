"""Starts the client again, for work that an agent must not wait for."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Without it, Windows flashes a console for each program.
OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
# -P keeps an `ingest` folder of the person's own project from being imported in place of ours.
AS_MODULE = ("-P", "-m", "ingest.push")


def program() -> list[str]:
    """How to run this same client, whatever the PATH of a hook or scheduler is."""
    started = Path(sys.argv[0])
    if started.stem == "spendweb-push":
        # Windows's launcher leaves its own suffix out of argv.
        return [str(started.absolute().with_suffix(".exe" if sys.platform == "win32" else started.suffix))]
    return [sys.executable, *AS_MODULE]


def start_sync() -> None:
    # The hook has tagged its own session. Other sessions must not get its tags.
    start("sync", "--quiet", without="SPENDWEB_TAGS")


def start(*arguments: str, without: str = "") -> None:
    """The process is detached, because agents end a hook's process group and wait for its pipes to close."""
    with suppress(OSError, ValueError):  # The hook must still answer. A later sync or check makes up for it.
        subprocess.Popen(
            [*program(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=os.sep,
            env={name: value for name, value in os.environ.items() if name != without},
            start_new_session=True,
            creationflags=NO_WINDOW | OWN_GROUP,
        )
