"""The private Postgres: no TCP, and one socket inside a folder that only its owner can enter."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg

from spendweb.runner.children import Child, Family
from spendweb.runner.folder import DataFolder
from spendweb.runner.problems import Problem
from spendweb.runner.programs import major_for_new_data, postgres_programs

NAME = "spendweb"  # Of the role and of the database.
PORT = 5432  # Only part of the socket's name.
RESERVED_WAL_FILES = 4  # Of 16 MB each, which is within the default `min_wal_size`.
# Later lines win, and `ALTER SYSTEM` beats them all.
TUNING = """
max_connections = 200
shared_buffers = {buffers_mb}MB
work_mem = 32MB
temp_buffers = 64MB
maintenance_work_mem = 256MB
max_wal_size = 4GB
checkpoint_timeout = 15min
random_page_cost = 1.1
jit = off  # Compiling takes longer than our queries do.
autovacuum_vacuum_scale_factor = 0.05
autovacuum_vacuum_insert_scale_factor = 0.05
autovacuum_analyze_scale_factor = 0.02
timezone = UTC
log_timezone = UTC
log_line_prefix = '%m postgres '
log_min_messages = fatal  # In this setting, that keeps FATAL and PANIC. Errors reach the application.
log_min_error_statement = panic  # Statements and error details quote people's data.
log_error_verbosity = terse
"""


def database_url(folder: DataFolder, database: str = NAME) -> str:
    return f"postgresql:///{database}?host={folder.sockets / 'postgres'}&port={PORT}&user={NAME}"


@contextmanager
def running(folder: DataFolder, family: Family, *, at_least: int = 0, durable: bool = True) -> Iterator[str]:
    """Start Postgres as a child of the family, and give its URL. Only tests turn `durable` off."""
    if folder.postgres.exists():
        programs = postgres_programs(int((folder.postgres / "PG_VERSION").read_text()))
    else:
        programs = postgres_programs(major_for_new_data(at_least))
        _create_cluster(programs, folder, durable)
    buffers_mb = min(1024, max(128, psutil.virtual_memory().total // 2**20 // 16))
    tuning = folder.postgres / "spendweb.conf"
    tuning.unlink(missing_ok=True)
    tuning.write_text(TUNING.format(buffers_mb=buffers_mb))
    tuning.chmod(0o644)
    fixed = ["listen_addresses=", "unix_socket_directories=.", "unix_socket_permissions=0700", f"port={PORT}"]
    fixed += ["fsync=on", "synchronous_commit=on"] if durable else ["fsync=off", "full_page_writes=off"]
    with _as_postgres_user(folder.postgres) as (cluster, options):
        command = [str(programs / "postgres"), "-D", cluster, *(f"--{setting}" for setting in fixed)]
        # SIGINT is Postgres's fast shutdown; SIGTERM would wait for every client to leave.
        child = Child("postgres", command, options, signal.SIGINT, before_start=lambda: _clear_locks(folder))
        family.start(child)
        with _first_connection(folder, child) as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [NAME]).fetchone():
                connection.execute(f"CREATE DATABASE {NAME}")
                if durable:
                    _reserve_wal(connection)
        yield database_url(folder)


def _reserve_wal(connection: psycopg.Connection) -> None:
    """Create WAL files for Postgres to reuse. Otherwise the first backfill waits while each new one is written."""
    for _ in range(RESERVED_WAL_FILES):  # The restore point is there because an empty file is not switched.
        connection.execute("SELECT pg_create_restore_point('reserve'), pg_switch_wal()")
    connection.execute("CHECKPOINT")


def _create_cluster(programs: Path, folder: DataFolder, durable: bool) -> None:
    """Built aside and then renamed, so an interrupted first start leaves no half cluster."""
    draft = folder.postgres.with_name("postgres.new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    letters = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
    with _as_postgres_user(draft) as (cluster, options), tempfile.TemporaryFile("w+") as output:
        command = [str(programs / "initdb"), "-D", cluster, "-U", NAME, "--auth-local=trust", "--auth-host=reject"]
        command += ["--encoding=UTF8", "--locale=C", f"--lc-ctype={letters}", *([] if durable else ["--no-sync"])]
        if Child("initdb", command, options | {"stdout": subprocess.DEVNULL, "stderr": output}).run():
            output.seek(0)
            raise Problem(f"Postgres could not set up {folder.postgres}:\n{output.read()}")
    with (draft / "postgresql.conf").open("a") as configuration:
        configuration.write("include 'spendweb.conf'\n")
    draft.rename(folder.postgres)


@contextmanager
def _as_postgres_user(cluster: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """How a Postgres program names the cluster, and the Popen options to start it with.

    Postgres refuses to run as root. The user that stands in gets the cluster as an open descriptor, so no
    folder above it has to be opened up, and that user's other programs have no path to the socket.
    """
    options: dict[str, Any] = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    if os.geteuid() != 0:
        yield str(cluster), options
        return
    if sys.platform != "linux":
        raise Problem("Postgres does not run as root. Start Spendweb as an ordinary user.")
    user = _stand_in()
    if cluster.stat().st_uid != user.pw_uid:
        for path in (*cluster.rglob("*"), cluster):
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
    descriptor = os.open(cluster, os.O_RDONLY | os.O_DIRECTORY)
    try:
        identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "pass_fds": [descriptor]}
        yield f"/proc/self/fd/{descriptor}", options | identity
    finally:
        os.close(descriptor)


def _stand_in() -> pwd.struct_passwd:
    for name in ("spendweb", "postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise Problem("Postgres does not run as root. Add a user named spendweb, or start Spendweb as an ordinary user.")


def _clear_locks(folder: DataFolder) -> None:
    """After a crash these name a process id that may be anyone's, and Postgres would refuse to start.

    The folder's own lock keeps other runners out, and Postgres still checks its shared memory for survivors.
    """
    for name in ("postmaster.pid", f".s.PGSQL.{PORT}.lock"):
        (folder.postgres / name).unlink(missing_ok=True)


def _first_connection(folder: DataFolder, child: Child) -> psycopg.Connection:
    """Recovery after a crash takes as long as it takes. Its old backends may need a moment to notice and leave."""
    patience = time.monotonic() + 10
    while True:
        if child.process.poll() is not None:
            if time.monotonic() > patience:
                raise Problem(f"Postgres did not start on {folder.postgres}. Its reason is above.")
            time.sleep(2)
            child.start()
        if _accepts_connections(folder):
            return psycopg.connect(database_url(folder, "postgres"), autocommit=True)
        time.sleep(0.02)


def _accepts_connections(folder: DataFolder) -> bool:
    """Read as pg_ctl does, from the last line of the lock file: each early attempt would be logged as FATAL."""
    try:
        return (folder.postgres / "postmaster.pid").read_text().split()[-1:] == ["ready"]
    except FileNotFoundError:
        return False
