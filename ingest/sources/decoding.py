"""Reads JSON into an allow-list's type, and rescues what it can from a line that does not fit."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw

from ingest.sources.parts import Refused, Skipped

T = TypeVar("T")

BROKEN = "not valid JSON, or only half written"
TRAILING = "extra data after the JSON value"
TOO_DEEP = "nested too deeply"
BAD_COUNT = "a count is negative, absurdly large or not a whole number"
WRONG_SHAPE = "not in this source's format"
MAX_UNREADABLE_LINES = 100_000
MAX_REPAIRS = 16  # Per line, as each reads the line again.

FAILURES = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_BLANK = (b"\n", b"\r\n")
_PADDING = b" \t\r\n\x00"  # A crash can leave a run of NULs in a file.
_ESCAPES = re.compile(rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.I)
_SURROGATE = re.compile(rb"\\ud[89a-f]", re.I)
_TRAILING_AT = re.compile(r"trailing characters \(byte (\d+)\)")
_PATH = re.compile(r" - at (?:`key` in )?`\$([^`]*)`\Z")
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]|\[\.\.\.\]")
_COUNT_ERRORS = ("Expected `int`", "Expected `int |", "Integer value out of range", "Number out of range")
_HOLD_COUNTS = ("usage", "tokens", "last_token_usage", "modelUsage", "modelMetrics")
_object = msgspec.json.Decoder(dict[str, Raw]).decode
_array = msgspec.json.Decoder(list[Raw]).decode
_any = msgspec.json.Decoder(Raw).decode


class Unreadable(Exception):
    """Its message is a reason for the receipt, and quotes nothing."""


class RowReader(Generic[T]):
    def __init__(self, kind: type[T]) -> None:
        # Not strict, as some gateways write counts as "12" or 12.0.
        self._decode = msgspec.json.Decoder(kind, strict=False).decode

    def rows(self, lines: Iterable[bytes | Raw], skipped: Skipped) -> Iterator[tuple[int, T]]:
        """Each readable line with its number. The others are reported in `skipped`."""
        decode, damaged = self._decode, 0
        for number, line in enumerate(lines, 1):
            if line in _BLANK:
                continue
            try:
                row = decode(line)
            except FAILURES:
                pass
            else:
                yield number, row
                continue
            if (damaged := damaged + 1) > MAX_UNREADABLE_LINES:
                raise Refused(f"More than {MAX_UNREADABLE_LINES:,} lines of the file are damaged.")
            for row in self._rescued(bytes(line), number, skipped):
                yield number, row

    def _rescued(self, line: bytes, number: int, skipped: Skipped) -> list[T]:
        rows: list[T] = []
        rest = line.lstrip(_PADDING)
        try:
            while rest:  # Two rows share a line where a writer died before its newline.
                if len(rows) == MAX_REPAIRS:
                    raise Unreadable(TRAILING)
                value, rest = first_value(rest)
                rows.append(self._fitted(value))
        except Unreadable as reason:
            skipped.add(TRAILING if rows else str(reason), number)
        return rows

    def one(self, text: bytes) -> T:
        """Raises Unreadable."""
        try:
            return self._decode(text)
        except FAILURES:
            pass
        value, rest = first_value(text)
        if rest:
            raise Unreadable(TRAILING)
        return self._fitted(value)

    def _fitted(self, value: bytes) -> T:
        """Leaves out each field that does not fit, as the line may still hold spend. A bad count spoils the line."""
        for _ in range(MAX_REPAIRS):
            try:
                try:
                    return self._decode(value)
                except msgspec.ValidationError as error:
                    value = _without_field(value, str(error))
            except RecursionError:
                raise Unreadable(TOO_DEEP) from None
            except FAILURES:  # It is known to be JSON, so a wanted field has bytes that are not UTF-8.
                if (mended := value.decode(errors="replace").encode()) == value:
                    break
                value = mended
        raise Unreadable(WRONG_SHAPE)


def first_value(text: bytes) -> tuple[bytes, bytes]:
    """The first JSON value, mended where text was cut inside an emoji, and what follows it."""
    text = text.removeprefix(codecs.BOM_UTF8)
    if _SURROGATE.search(text):
        text = _ESCAPES.sub(lambda found: found[1] or rb"\ufffd", text)
    try:
        _any(text)
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except msgspec.DecodeError as error:
        if not (trailing := _TRAILING_AT.search(str(error))):
            raise Unreadable(BROKEN) from None
        end = int(trailing[1]) - 1
        return text[:end], text[end:].lstrip(_PADDING)
    return text, b""


def top_level(text: bytes) -> dict[str, Raw]:
    """An object's fields, unread; none where the text does not start with a whole object."""
    try:
        return _object(text)
    except FAILURES:
        pass
    try:
        return _object(first_value(text.lstrip(_PADDING))[0])
    except (Unreadable, *FAILURES):
        return {}


def document_fields(text: bytes) -> dict[str, Raw]:
    """The fields of a file that is one JSON object. Raises Refused."""
    try:
        return _object(text)
    except FAILURES:
        pass
    try:
        value, rest = first_value(text)
        if rest:
            raise Refused(
                "The file holds more than one indented JSON value. Upload each by itself, or one on each line."
            )
        return _object(value)
    except Unreadable as reason:
        raise Refused(f"The file is {reason}.") from None
    except FAILURES:
        raise Refused(f"The file is {WRONG_SHAPE}.") from None


def array_items(text: bytes) -> list[bytes]:
    """The items of a file that is one JSON array. Raises Refused."""
    try:
        return [bytes(item) for item in _array(first_value(text)[0])]
    except Unreadable as reason:
        raise Refused(f"The file is {reason}.") from None


def items(array: Raw | None, reader: RowReader[T], skipped: Skipped) -> Iterator[T]:
    """The readable items of a JSON array. The others are reported, with no line number."""
    unfit = Skipped()
    try:
        each = _array(array) if array else []
    except FAILURES:
        each = []
        unfit.add(WRONG_SHAPE)
    for _, item in reader.rows(each, unfit):
        yield item
    for reason, skip in unfit.items():
        skipped.add(reason, count=skip.count)


def text_of(fields: Mapping[str, Raw], name: str) -> str:
    """A short top-level string, for telling kinds of file apart."""
    value = fields.get(name, b"")
    return bytes(value).strip(b'"').decode(errors="replace") if len(value) < 100 else ""


def _without_field(value: bytes, error: str) -> bytes:
    path = _PATH.search(error)
    is_count = error.startswith(_COUNT_ERRORS) and "got `null`" not in error
    if is_count:
        raise Unreadable(BAD_COUNT)
    steps: list[str | int] = []
    for name, index in _STEP.findall(path[1] if path else ""):
        if not name and not index:  # The error does not say which entry of a mapping, so the mapping goes.
            break
        steps.append(name or int(index))
    if not steps or steps[-1] in _HOLD_COUNTS:
        raise Unreadable(WRONG_SHAPE)
    return _without(value, steps)


def _without(value: bytes | Raw, steps: list[str | int]) -> bytes:
    step, *deeper = steps
    holder: Any = _array(value) if isinstance(step, int) else _object(value)
    try:
        if deeper:
            holder[step] = Raw(_without(holder[step], deeper))
        else:
            del holder[step]
    except (LookupError, msgspec.ValidationError):  # A name was given twice, and the error is in the first.
        raise Unreadable(WRONG_SHAPE) from None
    return msgspec.json.encode(holder)
