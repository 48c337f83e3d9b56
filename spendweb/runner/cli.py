"""The `spendweb` command."""

import io
import logging
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

import typer

from spendweb.runner import backup as backups
from spendweb.runner import instance, roles
from spendweb.runner.folder import DataFolder, default_path
from spendweb.runner.health import is_healthy
from spendweb.runner.problems import Problem
from spendweb.runner.up import address, up

# Commands that read only the code, and the variables that let Django load for them.
NEEDS_NO_DATA = {"help", "--help", "-h", "check", "makemigrations", "spectacular", "version", "--version"}
NO_SERVERS = {instance.DATABASE_URL: "postgresql:///none?host=/dev/null", instance.REDIS_URL: "unix:///dev/null"}

app = typer.Typer(
    help="Spendweb: what your team's AI agents cost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
DataDir = Annotated[
    Path | None,
    typer.Option(help="Where the data is kept.", show_default="$SPENDWEB_DATA_DIR, or ~/.local/share/spendweb"),
]
Host = Annotated[str, typer.Option(help="The address to listen on. For 0.0.0.0, also set SPENDWEB_PUBLIC_URL.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
RolePort = Annotated[int | None, typer.Option(min=1, max=65535, show_default="8000, or 4317 for grpc")]


def _chosen(data_dir: Path | None) -> Path | None:
    variable = os.environ.get("SPENDWEB_DATA_DIR")
    return data_dir or (Path(variable) if variable else None)


@app.command("up")
def up_command(
    data_dir: DataDir = None,
    host: Host = "127.0.0.1",
    port: Port = roles.WEB_PORT,
    demo: Annotated[bool, typer.Option("--demo", help="Serve a made-up organisation, on separate data.")] = False,
) -> None:
    """Run everything in the foreground: Postgres, Valkey, web, workers and scheduler."""
    path = (data_dir or default_path(demo=True)) if demo else (_chosen(data_dir) or default_path())
    try:
        up(DataFolder(path), host, port, demo=demo)
    except Stopped:
        print("Spendweb has stopped.")


@app.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True}, add_help_option=False)
def manage() -> None:
    """Run a management command on the instance that SPENDWEB_DATA_DIR selects."""
    arguments = sys.argv[2:]  # As typed: Typer would swallow a `--`.
    with ExitStack() as stack:
        try:
            variables = stack.enter_context(instance.selected(_chosen(None)))
        except instance.NoInstance:
            if arguments and not NEEDS_NO_DATA.intersection(arguments):
                raise
            variables = NO_SERVERS | {instance.SECRET_KEY: "unused"} | instance.given_variables()
        environment = roles.environment(variables) | _for_psql(variables[instance.DATABASE_URL])
        with subprocess.Popen([*roles.PYTHON, "django", *arguments], env=environment) as django:
            # The terminal sends Ctrl-C to Django itself, whose shell survives it.
            signal.signal(signal.SIGINT, lambda *_: None)
            signal.signal(signal.SIGTERM, lambda *_: django.terminate())
        raise typer.Exit(django.returncode)


def _for_psql(database_url: str) -> dict[str, str]:
    """`dbshell` does not hand psql what a URL gives in its query, as the private Postgres's does."""
    query = dict(parse_qsl(urlsplit(database_url).query))
    return {f"PG{name.upper()}": query[name] for name in ("host", "port", "user") if name in query}


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="The zip file to write.")], data_dir: DataDir = None) -> None:
    """Write the database and the secret key to one file. Spendweb can keep running."""
    with instance.selected(_chosen(data_dir)) as variables:
        backups.back_up(variables, file, datetime.now(UTC))
    print(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB). It holds the secret key, so keep it private.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="From `spendweb backup`.")], data_dir: DataDir = None) -> None:
    """Load a backup into a new data folder, or into the empty database that SPENDWEB_DATABASE_URL names."""
    folder = DataFolder(_chosen(data_dir) or default_path())
    made_at = backups.restore(file, folder, instance.given_variables())
    print(f"Restored the backup of {made_at[:16].replace('T', ' ')} UTC for the data folder {folder.path}.")


@app.command(rich_help_panel="For containers and several hosts")
def prepare() -> None:
    """Migrate the database, load the built-in prices, and print the set-up link while there is no admin."""
    _become(roles.prepare_command(demo=False))


@app.command(rich_help_panel="For containers and several hosts")
def run(role: roles.Role, host: Host = "127.0.0.1", port: RolePort = None) -> None:
    """Run one kind of process, on the Postgres and Redis that the SPENDWEB_ variables name."""
    _become(roles.command(role, address(host, port or role.default_port)))


@app.command(rich_help_panel="For containers and several hosts")
def health(role: roles.Role, port: RolePort = None) -> None:
    """Exit with 0 if that kind of process is alive on this host."""
    if not is_healthy(role, port or role.default_port, instance.given_variables().get(instance.REDIS_URL, "")):
        raise Problem(f"No {role} process answers on this host.")


def _become(command: list[str]) -> None:
    given = instance.given_variables()
    if missing := {instance.DATABASE_URL, instance.REDIS_URL, instance.SECRET_KEY} - given.keys():
        raise Problem(f"Set {', '.join(sorted(missing))}. Only `spendweb up` provides them by itself.")
    os.execve(command[0], command, roles.environment(given))


class Stopped(BaseException):
    """A signal asked the command to end. Unwinding stops whatever it started."""


def _stop(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # A second Ctrl-C must not cut the clean-up short.
    raise Stopped


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s spendweb: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, _stop)
    try:
        app()
    except Problem as problem:
        sys.exit(str(problem))
    except Stopped:
        sys.exit("Interrupted.")
