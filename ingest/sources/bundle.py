"""The file that spendweb-push sends: a header line, then one part on each line. It may be compressed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from ingest.sources.base import Fields, LaptopSource
from ingest.sources.decoding import FAILURES, RowReader, items
from ingest.sources.drift import Drift
from ingest.sources.parts import Part, Refused, Skipped, TooLarge
from ingest.sources.remotes import host_and_path
from ingest.sources.values import Folder, Id, fitting
from ingest.tags import usable_tags

HEADER = b'{"spendweb_bundle":1}\n'
MAX_PART_OBJECTS = 200_000
MAX_PART_BYTES = 16 * 2**20

_encode = msgspec.json.Encoder().encode
_part = msgspec.json.Decoder(Part).decode


def line_of(part: Part) -> bytes:
    return _encode(part) + b"\n"


def write(parts: Iterable[Part]) -> Iterator[bytes]:
    """The lines of a bundle. One with no parts is a sync that found nothing new."""
    yield HEADER
    yield from map(line_of, parts)


def recognises(fields: Fields) -> bool:
    return "spendweb_bundle" in fields


def read(lines: Iterable[bytes], sources: Mapping[str, LaptopSource], skipped: Skipped) -> Iterator[Part]:
    """The parts, passed through their allow-lists again because the client is not trusted.

    A part that cannot be read refuses the bundle. If it were skipped, the client would mark it as sent.
    """
    for number, line in enumerate(lines, 1):
        if line.isspace() or (len(line) < 100 and b"".join(line.split()) == HEADER.strip()):
            continue
        if not line or len(line) > MAX_PART_BYTES:
            raise TooLarge(f"Line {number} of the bundle is longer than {MAX_PART_BYTES // 2**20} MiB.")
        try:
            part = _part(line)
            source = sources.get(part.source)
            if source is None or part.version > source.version:
                raise Refused(
                    f"This server cannot read line {number} of the bundle yet, as spendweb-push is newer than it. "
                    "Ask an admin to upgrade Spendweb. The next sync will then send it."
                )
            rows = _allowed_rows(source, part.rows, skipped)
        except FAILURES:
            raise Refused(f"Line {number} of the bundle is damaged, or is from a newer spendweb-push.") from None
        if source.row is Drift:
            for drift in rows:
                if drift.agent in sources:
                    skipped.add_drift(drift)
        elif rows:
            yield Part(
                source=source.name,
                version=max(1, part.version),
                rows=Raw(_encode(rows)),
                folder=fitting(part.folder, Folder),
                remote=host_and_path(part.remote),
                session=fitting(part.session, Id),
                declared=part.declared,
                tags=dict(usable_tags(part.tags)),
                tags_from=part.tags_from,
            )


def _allowed_rows(source: LaptopSource, rows: Raw, skipped: Skipped) -> Sequence[Any]:
    # A decoded row takes far more memory than its two bytes `{}`, so rows are counted before they are decoded.
    if len(rows) > MAX_PART_OBJECTS and bytes(rows).count(b"{") > MAX_PART_OBJECTS:
        raise TooLarge(f"A part of the bundle has more than {MAX_PART_OBJECTS:,} JSON objects.")
    try:
        return (source.decode_rows or _whole(source.row))(rows)
    except msgspec.ValidationError:
        return list(items(rows, RowReader(source.row), skipped))


@cache
def _whole(row: Any) -> Callable[[Raw], list[Any]]:
    return msgspec.json.Decoder(list[row]).decode
