"""Cuts a file's kept rows into parts that can each be normalised alone."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import msgspec
from msgspec import Raw

from ingest.sources.parts import Part

T = TypeVar("T")

PART_ROWS = 2000
MAX_CARRIED_ROWS = 100

_encode = msgspec.json.Encoder().encode


@dataclass
class PartHeader:
    """What all parts of one file share. A reducer fills it in while it reads."""

    source: str
    version: int
    folder: str = ""
    remote: str = ""
    session: str = ""
    email: str = ""

    def part(self, rows: list[T]) -> Part:
        encoded = Raw(_encode(rows))
        return Part(self.source, self.version, encoded, self.folder, self.remote, self.session, email=self.email)


def parts_by_person(rows: Iterable[tuple[str, T]], source: str, version: int) -> Iterator[Part]:
    """For an export that names a person on each row. Takes each row with its email address, which may be empty."""
    remaining = iter(rows)
    while batch := list(islice(remaining, PART_ROWS)):
        by_email: dict[str, list[T]] = {}
        for email, row in batch:
            by_email.setdefault(email, []).append(row)
        for email, own_rows in by_email.items():
            yield PartHeader(source, version, email=email).part(own_rows)


def in_parts(
    rows: Iterable[T],
    header: PartHeader,
    slot: Callable[[T], Hashable | None] = lambda row: None,
    may_cut: Callable[[T, T], bool] = lambda before, after: True,
) -> Iterator[Part]:
    """Splits a file's rows into parts. `may_cut` says whether two neighbouring rows may go into different parts.

    `slot` gives a name to each row that later rows depend on, such as the session's header. The latest row with
    each name is repeated at the start of every later part. Appending to a file does not change its full parts.
    """
    carried: dict[Hashable, T] = {}
    batch: list[T] = []
    for row in rows:
        if len(batch) >= PART_ROWS and (may_cut(batch[-1], row) or len(batch) >= 2 * PART_ROWS):
            yield header.part(batch)
            for earlier in batch:
                if (name := slot(earlier)) is not None:
                    carried.pop(name, None)
                    carried[name] = earlier
            # The oldest rows name the session and the newest are in force, so those in between are dropped.
            for name in list(carried)[MAX_CARRIED_ROWS // 2 : -MAX_CARRIED_ROWS // 2]:
                del carried[name]
            batch = list(carried.values())
        batch.append(row)
    if batch:
        yield header.part(batch)
