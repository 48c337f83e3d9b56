"""Decodes JSON into an allow-list's type.

msgspec reads the ordinary line. It rejects a whole line for one odd field, or for half an emoji where an agent cut
some text. Such a line still holds spend, so it is read again with the standard library and the odd fields are dropped.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw

from ingest.sources.parts import Refused, Skipped
from ingest.sources.pruning import BadCount, WrongType, as_json, pruned
from ingest.sources.streams import MAX_VALUES, file_lines

T = TypeVar("T")

BROKEN = "not valid JSON, or only half written"
TRAILING = "extra data after the JSON value"
TOO_DEEP = "nested too deeply"
BAD_COUNT = "a count is negative, far too large or not a whole number"
WRONG_SHAPE = "not in this source's format"
MAX_UNREADABLE_LINES = 100_000
MAX_ROWS_ON_A_LINE = 16

FAILURES = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_BLOCK_BYTES = 2**16  # With its rows, it stays in the processor's cache.
_LAST_LINE_BYTES = MAX_VALUES - _BLOCK_BYTES  # A whole block then stays within the limits of one line.
_PADDING = " \t\r\n\x00\ufeff"  # A crash can leave a run of NULs in a file.
_object = msgspec.json.Decoder(dict[str, Raw]).decode
_array = msgspec.json.Decoder(list[Raw]).decode
_lenient = json.JSONDecoder(parse_constant=lambda name: None).raw_decode  # NaN is an unknown number.


class Unreadable(Exception):
    """Its message is a reason for the receipt, and quotes nothing."""


class RowReader(Generic[T]):
    def __init__(self, kind: type[T]) -> None:
        self._kind = kind

    @cached_property
    def _decoder(self) -> "msgspec.json.Decoder[T]":
        """Made on demand, as most machines have few agents. Not strict, as some gateways write "12" or 12.0."""
        return msgspec.json.Decoder(self._kind, strict=False)

    def rows(self, lines: Iterable[bytes | Raw], skipped: Skipped) -> Iterator[tuple[int, T]]:
        """Each readable line with its number. The others are reported in `skipped`."""
        decode, damaged = self._decoder.decode, 0
        for number, line in enumerate(lines, 1):
            try:
                row = decode(line)
            except FAILURES:
                pass
            else:
                yield number, row
                continue
            if text := _text(line):
                if (damaged := damaged + 1) > MAX_UNREADABLE_LINES:
                    raise Refused(f"More than {MAX_UNREADABLE_LINES:,} lines of the file are damaged.")
                for row in self._rows_of_damaged_line(text, number, skipped):
                    yield number, row

    def file_rows(self, path: Path, skipped: Skipped) -> Iterator[T]:
        """The same rows as `rows` gives, but faster: it decodes many lines at once until it meets an odd one."""
        return chain.from_iterable(self._blocks(path, skipped))

    def _blocks(self, path: Path, skipped: Skipped) -> Iterator[Iterable[T]]:
        read_bytes = 0
        with path.open("rb") as file, suppress(*FAILURES):
            while block := file.read(_BLOCK_BYTES) + file.readline(_LAST_LINE_BYTES):
                yield self._decoder.decode_lines(block)
                read_bytes += len(block)
            return
        yield (row for _, row in self.rows(_blank_until(read_bytes, file_lines(path, skipped)), skipped))

    def _rows_of_damaged_line(self, text: str, number: int, skipped: Skipped) -> list[T]:
        rows: list[T] = []
        try:
            while text:  # Two rows share a line when the agent died before it wrote the newline.
                if len(rows) == MAX_ROWS_ON_A_LINE:
                    raise Unreadable(TRAILING)
                value, text = _first_value(text)
                rows.append(self.convert(value))
        except Unreadable as reason:
            skipped.add(TRAILING if rows else str(reason), number)
        return rows

    def one(self, text: bytes) -> T:
        """Raises Unreadable."""
        try:
            return self._decoder.decode(text)
        except FAILURES:
            return self.convert(_only_value(text))

    def convert(self, value: Any) -> T:
        """The row for a decoded value, such as a database row as a dict. Raises Unreadable."""
        try:
            return self._decoder.decode(as_json(pruned(value, self._kind)))
        except BadCount:
            raise Unreadable(BAD_COUNT) from None
        except RecursionError:
            raise Unreadable(TOO_DEEP) from None
        except (WrongType, msgspec.DecodeError):
            raise Unreadable(WRONG_SHAPE) from None


def top_level(text: bytes) -> dict[str, Raw]:
    """An object's fields, not yet decoded. Empty if the text does not start with a whole object."""
    try:
        return _object(text)
    except FAILURES:
        pass
    try:
        return _object(as_json(_first_value(_text(text))[0]))
    except (Unreadable, *FAILURES):
        return {}


def document_fields(text: bytes) -> dict[str, Raw]:
    """The fields of a file that is one JSON object. Raises Refused."""
    return _document(text, _object)


def array_items(text: bytes) -> list[bytes]:
    """The items of a file that is one JSON array. Raises Refused."""
    return [bytes(item) for item in _document(text, _array)]


def read_document(text: bytes, reader: RowReader[T]) -> T:
    """A file that is one JSON object, as a row. Raises Refused."""
    try:
        return reader.one(text)
    except Unreadable as reason:
        raise Refused(f"The file cannot be read: {reason}.") from None


def items(array: Raw | None, reader: RowReader[T], skipped: Skipped) -> Iterator[T]:
    """The readable items of a JSON array. The others are reported without a line number."""
    unreadable = Skipped()
    try:
        each = _array(array) if array else []
    except FAILURES:
        each = []
        unreadable.add(WRONG_SHAPE)
    for _, item in reader.rows(each, unreadable):
        yield item
    for reason, skip in unreadable.items():
        skipped.add(reason, count=skip.count)


def text_of(fields: Mapping[str, Raw], name: str) -> str:
    """A short top-level string, for telling kinds of file apart."""
    value = fields.get(name, b"")
    return bytes(value).strip(b'"').decode(errors="replace") if len(value) < 100 else ""


def _document(text: bytes, decode: Callable[[bytes], T]) -> T:
    with suppress(*FAILURES):
        return decode(text)
    try:
        return decode(as_json(_only_value(text)))
    except Unreadable as reason:
        if str(reason) == TRAILING:
            raise Refused("The file has more text after its JSON document. Upload each document by itself.") from None
        raise Refused(f"The file is {reason}.") from None
    except FAILURES:
        raise Refused(f"The file is {WRONG_SHAPE}.") from None


def _blank_until(offset: int, lines: Iterable[bytes]) -> Iterator[bytes]:
    """Blanks the lines that were already read, so that the others keep their numbers."""
    for line in lines:
        yield line if offset <= 0 else b""
        offset -= len(line)


def _text(data: bytes | Raw) -> str:
    return str(data, errors="replace").lstrip(_PADDING)


def _first_value(text: str) -> tuple[Any, str]:
    """The first JSON value, and the text after it."""
    try:
        value, end = _lenient(text)
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except ValueError:
        raise Unreadable(BROKEN) from None
    return value, text[end:].lstrip(_PADDING)


def _only_value(data: bytes) -> Any:
    value, rest = _first_value(_text(data))
    if rest:
        raise Unreadable(TRAILING)
    return value
