"""Recognises the kind of an uploaded file, and reduces it as it streams."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO, TypeVar

from ingest.sources import bundle, streams
from ingest.sources.base import Csv, Fields, JsonDocument, JsonLines, LaptopSource
from ingest.sources.decoding import array_items, document_fields, top_level
from ingest.sources.parts import Part, Refused, Skipped
from ingest.sources.registry import SOURCES

Format = TypeVar("Format", JsonLines, JsonDocument, Csv)

MAX_OPENING_LINES = 5000  # A transcript can open with many rows that do not show which agent wrote it.
MAX_TITLE_ROWS = 30  # Above a CSV file's header.
MAX_HEADER_BYTES = 10_000
_ARRAY_START = re.compile(rb"\s*\[\s*(\{|\Z)")
_ARCHIVE = "This is an archive or an Excel file. Upload the files in it, or save it as CSV."
_NOT_UTF8 = "The file is saved as UTF-16. Save it as UTF-8 and upload it again."
_WRONG_FILE_TYPES = {
    b"SQLite format 3": "This is a database, which may hold credentials. Send its usage with spendweb-push.",
    b"PK\x03\x04": _ARCHIVE,
    codecs.BOM_UTF16_LE: _NOT_UTF8,
    codecs.BOM_UTF16_BE: _NOT_UTF8,
}


def reduce_upload(stream: BinaryIO, skipped: Skipped) -> Iterator[Part]:
    """Raises Refused or TooLarge, possibly after some parts. The caller must then keep none of them."""
    content = streams.plain(stream)
    _refuse_wrong_file_types(content.peek())
    lines = streams.lines(content, skipped)
    opening: list[bytes] = []
    size = filled = 0
    for line in lines:
        opening.append(line)
        size += len(line)
        filled += bool(line.strip())
        rest = chain((line,), streams.rest_of(content))
        fields = top_level(line)
        if filled == 1 and b"}\r{" in line:
            raise Refused("The file's lines end in CR alone. Save it with LF or CRLF line ends.")
        if filled == 1 and _ARRAY_START.match(line):
            yield from _reduce_array(array_items(streams.document(rest)), skipped)
        # The inner lines of indented JSON must not be taken for rows. `opencode export` may print a line before it.
        elif (filled <= 2 and line.strip() == b"{") or _document_format(fields):
            yield from _reduce_document(streams.document(rest), skipped)
        elif lines_format := _lines_format(fields):
            yield from lines_format.reduce(chain(opening, lines), skipped)
        elif not fields and filled <= MAX_TITLE_ROWS + 1 and (table := _csv_format(line)):
            yield from table.reduce(streams.document(chain(opening[:-1], rest)), skipped)
        elif len(opening) < MAX_OPENING_LINES and size <= streams.MAX_LINE_BYTES:
            continue
        else:
            break
        return
    if skipped:
        raise Refused(f"The file has nothing readable: it has a {streams.LINE_TOO_LONG}.")
    if filled == 1 and (only_line := b"".join(opening)).lstrip().startswith(b"{"):
        document_fields(only_line)  # Names the cause if it is damaged.
    raise Refused(_unknown_kind() if filled else "The file is empty.")


def _formats(kind: type[Format]) -> list[Format]:
    """Newer sources come first, because some imitate an older one: Qwen Code's lines look like Claude Code's."""
    return [each for source in reversed(SOURCES.values()) for each in source.formats if isinstance(each, kind)]


def _lines_format(fields: Fields) -> JsonLines | None:
    formats = [JsonLines(bundle.recognises, _read_bundle), *_formats(JsonLines)]
    return next((each for each in formats if each.recognises(fields)), None)


def _document_format(fields: Fields) -> JsonDocument | None:
    return next((each for each in _formats(JsonDocument) if each.recognises(fields)), None)


def _csv_format(line: bytes) -> Csv | None:
    cells = re.split(r"[,;\t|\r]", line[:MAX_HEADER_BYTES].decode(errors="replace"))
    headings = set(map(_letters_and_digits, cells))
    return next((each for each in _formats(Csv) if headings.issuperset(map(_letters_and_digits, each.columns))), None)


def _letters_and_digits(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def _read_bundle(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    sources = {name: source for name, source in SOURCES.items() if isinstance(source, LaptopSource)}
    return bundle.read(lines, sources, skipped)


def _reduce_document(text: bytes, skipped: Skipped) -> Iterator[Part]:
    fields = document_fields(text)
    if document_format := _document_format(fields):
        return document_format.reduce(text, skipped)
    if lines_format := _lines_format(fields):
        return lines_format.reduce((text,), skipped)
    raise Refused(_unknown_kind())


def _reduce_array(items: list[bytes], skipped: Skipped) -> Iterator[Part]:
    for fields in map(top_level, items[:MAX_OPENING_LINES]):
        if _document_format(fields):
            return chain.from_iterable(_reduce_document(item, skipped) for item in items)
        if lines_format := _lines_format(fields):
            return lines_format.reduce(items, skipped)
    raise Refused(_unknown_kind() if items else "The file is empty.")


def _refuse_wrong_file_types(head: bytes) -> None:
    for magic, message in _WRONG_FILE_TYPES.items():
        if head.startswith(magic):
            raise Refused(message)
    if head[257:262] == b"ustar":
        raise Refused(_ARCHIVE)


def _unknown_kind() -> str:
    titles = ", ".join(source.title for source in SOURCES.values() if source.formats)
    return f"This kind of file is not recognised. Upload a file from one of these: {titles}. Or use spendweb-push."
