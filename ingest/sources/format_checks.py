"""The checks with which a reader notices an unknown count field, format version or table."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from ingest.sources.base import field_paths
from ingest.sources.decoding import FAILURES
from ingest.sources.drift import Drift, DriftKind
from ingest.sources.parts import Skipped
from ingest.sources.values import Word, fitting

CHECKED_LINES = 40  # An agent's newest format is at the end of its file, and checking every line would be slow.
CHECKED_BYTES = 2**14
MAX_CHECKED_LINE_BYTES = 2**18
MAX_NESTING = 3


def note_unknown(agent: str, kind: DriftKind, name: str, skipped: Skipped) -> None:
    skipped.add_drift(Drift(agent, kind, fitting(name, Word) or "unnamed"))


def check_version(agent: str, version: str | float | None, newest: int, skipped: Skipped) -> None:
    """Takes a format's number, or an agent's release, of which only the major version is compared."""
    major = str(version).partition(".")[0]
    if major.isdecimal() and len(major) < 10 and int(major) > newest:
        note_unknown(agent, DriftKind.VERSION, major, skipped)


class CountFields:
    """The numbers that an agent is known to write in the object that holds a request's counts."""

    def __init__(self, agent: str, path: str, allow_list: Any, ignored: str = "", ending: str = "") -> None:
        """`path` leads to the object, with `*` for each item of a list. `ignored` names fields that are not needed.

        Where the object also holds many other numbers, `ending` says how the name of a count ends.
        """
        self._ending = ending
        self._agent = agent
        self._path = path.split(".")
        self._allow_list, self._ignored = allow_list, ignored
        self._marker = f'"{self._path[-1]}"'.encode()

    @cached_property
    def _known(self) -> set[str]:
        return {path.rpartition(".")[2] for path in field_paths(self._allow_list)} | set(self._ignored.split())

    def checked(self, lines: Iterable[bytes], skipped: Skipped) -> Iterator[bytes]:
        """Passes the lines on, and then checks the last ones."""
        last: deque[bytes] = deque(maxlen=CHECKED_LINES)
        for line in lines:
            if len(line) < MAX_CHECKED_LINE_BYTES:
                last.append(line)
            yield line
        for line in last:
            self.check(line, skipped)

    def check_end_of(self, path: Path, skipped: Skipped) -> None:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - CHECKED_BYTES, 0))
            for line in file.read(CHECKED_BYTES).split(b"\n")[-CHECKED_LINES:]:
                self.check(line, skipped)

    def check(self, text: bytes, skipped: Skipped) -> None:
        if self._marker in text:
            with suppress(*FAILURES):
                self._check_value(self._decode(text), self._path, skipped)

    @cached_property
    def _decode(self) -> Callable[[bytes], Any]:
        """Decodes only what lies on the path, so that a conversation's text is passed over."""
        kind: Any = Any
        for step in reversed(self._path):
            kind = list[kind] if step == "*" else TypedDict("Step", {step: kind}, total=False)  # type: ignore[operator]
        return msgspec.json.Decoder(kind).decode

    def _check_value(self, value: Any, path: list[str], skipped: Skipped) -> None:
        if not path:
            for name in _nonzero_numbers(value, self._known, MAX_NESTING):
                if name.endswith(self._ending):
                    note_unknown(self._agent, DriftKind.COUNT_FIELD, name, skipped)
        elif path[0] == "*":
            for item in value:
                self._check_value(item, path[1:], skipped)
        elif path[0] in value:
            self._check_value(value[path[0]], path[1:], skipped)


def _nonzero_numbers(value: Any, known: set[str], depth: int) -> Iterator[str]:
    for name, inner in value.items() if isinstance(value, dict) and depth else ():
        if name not in known:
            if type(inner) in (int, float) and inner:
                yield name
            yield from _nonzero_numbers(inner, known, depth - 1)
