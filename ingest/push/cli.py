"""The entry point. Typer takes longer to load than a hook may take to run, so the frequent commands bypass it."""

import atexit
import gc
import io
import os
import sys


def main() -> None:
    # httpx loads its own command line, with Click, Pygments and much of Rich, wherever those are installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # The program is short-lived and makes few reference cycles, so collecting them only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    _use_utf8()
    match sys.argv[1:]:
        case ["hook"] | ["hook", "--fail-closed"]:
            from ingest.push.hook import run_hook

            run_hook(fail_closed="--fail-closed" in sys.argv)
        case ["statusline"] | ["statusline", "--wrap", _]:
            from ingest.push.statusline import run_statusline

            run_statusline("".join(sys.argv[3:]))
        case ["sync"] | ["sync", "--quiet"]:
            from ingest.push.problems import reported
            from ingest.push.sync_command import run_sync

            with reported():
                run_sync(quiet="--quiet" in sys.argv)
        case _:
            from ingest.push.commands import app
            from ingest.push.problems import reported

            with reported():
                # On Windows, Click would expand the patterns of `exclude` and the arguments of `run`.
                app(prog_name="spendweb-push", windows_expand_args=False)


def _use_utf8() -> None:
    """On Windows a pipe gets the local code page, which lacks many characters, and pythonw has no streams at all."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115, PTH123
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
