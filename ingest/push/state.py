"""What this machine has sent, and to whom. If it is lost, everything is sent again and nothing counts twice."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ingest.push import disk
from ingest.push.problems import Problem

# Each script runs once. The first is the schema of the first release.
MIGRATIONS = (
    """CREATE TABLE IF NOT EXISTS files (
           destination TEXT, path BLOB, stamp TEXT, digests TEXT, PRIMARY KEY (destination, path)
       );
       CREATE TABLE IF NOT EXISTS syncs (destination TEXT PRIMARY KEY, at REAL, upload_id TEXT, failure TEXT)""",
    """CREATE TABLE sent (
           destination TEXT, path BLOB, stamp TEXT, digests TEXT, checkpoint INTEGER, PRIMARY KEY (destination, path)
       );
       INSERT INTO sent SELECT destination, path, stamp, digests, 0 FROM files;
       DROP TABLE files;
       CREATE TABLE tags (path BLOB PRIMARY KEY, tags TEXT);
       CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
       INSERT INTO facts VALUES ('installation', json_quote(lower(hex(randomblob(16)))))""",
)
LOCK_WAIT_SECONDS = 240
MAX_NAMED_PATHS = 900  # Old versions of SQLite take 999 parameters.


class SentFile(NamedTuple):
    stamp: str = ""  # Of the file as it was read. Empty while only some of it has been sent.
    digests: tuple[str, ...] = ()  # Of the parts that the server has acknowledged.

    @property
    def size_bytes(self) -> int:
        """How long the file was when all of it had been sent."""
        return int(self.stamp.split()[1].partition(":")[0]) if self.stamp.startswith("v") else 0


class FileTags(NamedTuple):
    tags: dict[str, str]
    since: float | None = None  # Earlier requests in the file do not get them.
    folder: str = ""  # If given, only sessions that started in it or beneath it get them.


class LastSync(NamedTuple):
    at: float | None  # Of the last one that reached the server.
    upload_id: str | None  # Of the last upload that held usage.
    failure: str | None  # Why the latest sync failed.


class State:
    """What was sent to one server with one access token."""

    def __init__(self, destination: str) -> None:
        self._destination = destination

    def files(self, paths: Iterable[str] | None = None) -> dict[str, SentFile]:
        query = "SELECT path, stamp, digests FROM sent WHERE destination = ?"
        names = [os.fsencode(path) for path in paths or ()]
        if paths is not None and len(names) <= MAX_NAMED_PATHS:
            rows = _read(f"{query} AND path IN ({', '.join('?' * len(names))})", self._destination, *names)
        else:
            rows = _read(query, self._destination)
        return {os.fsdecode(path): SentFile(stamp, tuple(digests.split())) for path, stamp, digests in rows}

    def remember(self, files: dict[str, SentFile], checkpoint: int) -> None:
        rows = [(os.fsencode(path), sent.stamp, " ".join(sent.digests), checkpoint) for path, sent in files.items()]
        self._write("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?)", rows)

    def forget(self, paths: Iterable[str]) -> None:
        self._write("DELETE FROM sent WHERE destination = ? AND path = ?", [(os.fsencode(path),) for path in paths])

    def forget_after(self, checkpoint: int) -> int:
        """Forget the files that a restored server has lost. Returns how many."""
        return self._write("DELETE FROM sent WHERE destination = ? AND checkpoint > ?", [(checkpoint,)])

    def server_sources(self) -> dict[str, tuple[int, int]] | None:
        """The sources that the server read at the last sync, with their versions."""
        return _fact(f"sources {self._destination}")

    def note_server_sources(self, sources: dict[str, tuple[int, int]]) -> None:
        _save_fact(f"sources {self._destination}", sources)

    def last_sync(self) -> LastSync:
        rows = _read("SELECT at, upload_id, failure FROM syncs WHERE destination = ?", self._destination)
        return LastSync(*rows[0]) if rows else LastSync(None, None, None)

    def note_sync(self, upload_id: str | None = None, failure: str | None = None) -> None:
        self._write(
            """INSERT INTO syncs VALUES (?, ?, ?, ?) ON CONFLICT (destination) DO UPDATE SET failure = excluded.failure,
               at = coalesce(excluded.at, at), upload_id = coalesce(excluded.upload_id, upload_id)""",
            [(None if failure else time.time(), upload_id, failure)],
        )

    def _write(self, statement: str, rows: list[tuple]) -> int:
        return _write(statement, [(self._destination, *row) for row in rows])


def installation() -> str:
    """A random id, by which the server tells apart the machines that share an access token."""
    with _open():
        return str(_fact("installation"))


def last_attempt_at() -> float:
    """When a sync to any server last started."""
    return _fact("last attempt") or 0


def note_attempt(at: float) -> None:
    _save_fact("last attempt", at)


def saved_drift() -> str:
    return _fact("drift") or ""


def save_drift(drift: bytes) -> None:
    _save_fact("drift", drift.decode())


def saved_tags() -> dict[str, FileTags]:
    return {os.fsdecode(path): FileTags(*json.loads(tags)) for path, tags in _read("SELECT path, tags FROM tags")}


def save_tags(files: dict[str, FileTags]) -> None:
    rows = [(os.fsencode(path), json.dumps(tags)) for path, tags in files.items()]
    _write("INSERT OR REPLACE INTO tags VALUES (?, ?)", rows)


def forget_tags(paths: Iterable[str]) -> None:
    _write("DELETE FROM tags WHERE path = ?", [(os.fsencode(path),) for path in paths])


@contextmanager
def sync_lock() -> Iterator[None]:
    """One sync at a time. SQLite's lock works on every system, and is released when the process dies."""
    with closing(_connect(disk.state_folder() / "sync.lock", 0.5)) as lock:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:  # Short waits, because SQLite does not react to Ctrl-C.
            try:
                lock.execute("BEGIN EXCLUSIVE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise Problem(f"Another sync is still running ({error}). Try again later.") from error
        yield


def _fact(name: str) -> Any:
    rows = _read("SELECT value FROM facts WHERE name = ?", name)
    return json.loads(rows[0][0]) if rows else None


def _save_fact(name: str, value: object) -> None:
    _write("INSERT OR REPLACE INTO facts VALUES (?, ?)", [(name, json.dumps(value))])


def _read(query: str, *values: object) -> list[tuple]:
    """Reading creates nothing, so that a dry run leaves no trace."""
    if not _path().exists():
        return []
    with _open() as database:
        return database.execute(query, values).fetchall()


def _write(statement: str, rows: list[tuple]) -> int:
    if not rows:
        return 0
    with _open() as database, database:
        return database.executemany(statement, rows).rowcount


def _path() -> Path:
    return disk.state_folder() / "sent.sqlite3"


@contextmanager
def _open() -> Iterator[sqlite3.Connection]:
    try:
        with closing(_connect(_path(), 10)) as database:
            if _version(database) < len(MIGRATIONS):
                _migrate(database)
            yield database
    except sqlite3.Error as error:
        raise Problem(f"Cannot use {_path()}: {error}. It is safe to delete: nothing is counted twice.") from error


def _migrate(database: sqlite3.Connection) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")  # A hook and a sync can both get here.
        for script in MIGRATIONS[_version(database) :]:
            for statement in script.split(";"):
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _connect(path: Path, wait_seconds: float) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    return sqlite3.connect(path, timeout=wait_seconds)
