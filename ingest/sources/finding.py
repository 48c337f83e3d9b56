"""Finds an agent's folders and the files in them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ingest.sources.decoding import RowReader, Unreadable

T = TypeVar("T")

LINES = (".jsonl", ".jsonl.zst", ".jsonl.gz")
MAX_SIDE_FILE_BYTES = 2**24


def expanded(path: str, home: Path) -> Path | None:
    path = path.strip()
    if path == "~" or path.startswith(("~/", "~\\")):
        return home / path[2:]
    return Path(path) if path else None


def configured(environ: Mapping[str, str], name: str, home: Path) -> Path | None:
    """The path in an environment variable, where `~` is the given home folder."""
    return expanded(environ.get(name, ""), home)


def data_home(home: Path, environ: Mapping[str, str]) -> Path:
    return configured(environ, "XDG_DATA_HOME", home) or home / ".local" / "share"


def distinct(paths: Iterable[Path | None]) -> list[Path]:
    return list(dict.fromkeys(path for path in paths if path))


def files_under(folder: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    """At any depth, always in the same order. Each linked folder is followed once."""
    visited = set()
    pending = [folder]
    while pending:
        current = pending.pop()
        try:
            status = current.stat()
            if (identity := (status.st_dev, status.st_ino or current)) in visited:
                continue
            visited.add(identity)
            with os.scandir(current) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
            pending += [current / entry.name for entry in reversed(entries) if entry.is_dir()]
            files = [current / entry.name for entry in entries if entry.name.endswith(endings) and entry.is_file()]
        except OSError:  # The agent is not installed, or has just deleted the folder.
            continue
        yield from files


def side_file(path: Path, reader: RowReader[T]) -> T | None:
    """A small JSON file that adds details, such as an agent's settings. None if it is absent or unreadable."""
    with suppress(OSError, Unreadable), path.open("rb") as file:
        return reader.one(file.read(MAX_SIDE_FILE_BYTES))
    return None
