"""Decompresses a stream and splits it into lines, within limits on time and memory."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from ingest.sources.parts import Refused, Skipped, TooLarge

MIB = 2**20
MAX_FILE_BYTES = 8192 * MIB  # After decompression.
MAX_LINES = 10_000_000
MAX_LINE_BYTES = 32 * MIB
MAX_DOCUMENT_BYTES = 64 * MIB  # For a file that is one JSON document.
MAX_VALUES = 2_000_000  # In one line or document. A decoded value takes far more memory than its text.
MAX_EXPANSION = 500  # Real files shrink by 5 to 50 times.
FREE_EXPANSION_BYTES = 16 * MIB  # Up to here any expansion is harmless.

LINE_TOO_LONG = f"line longer than {MAX_LINE_BYTES // MIB} MiB or with more than {MAX_VALUES:,} values"
_CHUNK_BYTES = 128 * 1024
_ZSTD_STEP_BYTES = 256  # Four bytes can stand for 128 KiB, so a step gives at most 8 MiB.
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


class _Chunks(io.RawIOBase):
    """An iterator of bytes as a stream."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size] = rest[:size]
        self._rest = rest[size:]
        return size


def as_file(chunks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Chunks(chunks), _CHUNK_BYTES)


def plain(stream: BinaryIO) -> io.BufferedReader:
    """The content of a plain, gzip or zstd stream, of which only `read(n)` is used."""
    return as_file(_limited(stream))


def _limited(stream: BinaryIO) -> Iterator[bytes]:
    received = expanded = 0

    def read() -> bytes:
        nonlocal received
        chunk = stream.read(_CHUNK_BYTES)
        received += len(chunk)
        return chunk

    head = b""
    while len(head) < len(_ZSTD) and (chunk := read()):
        head += chunk
    chunks: Iterator[bytes] = chain((head,), iter(read, b""))
    if head.startswith(_GZIP):
        chunks = _gunzipped(chunks)
    elif head.startswith(_ZSTD):
        chunks = _unzstded(chunks)
    for chunk in chunks:
        expanded += len(chunk)
        if expanded > MAX_FILE_BYTES:
            raise TooLarge(f"The file holds more than the limit of {MAX_FILE_BYTES // MIB // 1024} GiB.")
        if expanded > max(FREE_EXPANSION_BYTES, received * MAX_EXPANSION):
            raise TooLarge(f"The file expands to more than {MAX_EXPANSION} times its size. Send it uncompressed.")
        yield chunk


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=as_file(chunks)) as content:
            yield from iter(partial(content.read, _CHUNK_BYTES), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Refused("The gzip data is damaged or cut short.") from None


def _unzstded(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # The library's stream reader accepts a cut frame. This interface has no output limit, so it is fed in small steps.
    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    try:
        for chunk in chunks:
            for start in range(0, len(chunk), _ZSTD_STEP_BYTES):
                step = chunk[start : start + _ZSTD_STEP_BYTES]
                while step:
                    if frame.eof:
                        frame = decompressor.decompressobj()
                    yield frame.decompress(step)
                    step = frame.unused_data
    except zstandard.ZstdError:
        raise Refused("The zstd data is damaged, or needs a window of more than 128 MiB.") from None
    if not frame.eof:
        raise Refused("The zstd data is cut short.")


def lines(content: BinaryIO, skipped: Skipped) -> Iterator[bytes]:
    """Every line, so that counting them gives line numbers. One that is too long is reported and comes out blank."""
    read_line = partial(content.readline, MAX_LINE_BYTES + 1)
    for number, line in enumerate(iter(read_line, b""), 1):
        if len(line) > MAX_VALUES and (len(line) > MAX_LINE_BYTES or _crowded(line)):
            skipped.add(LINE_TOO_LONG, number)
            while line and not line.endswith(b"\n"):
                line = content.readline(MIB)
            line = b""
        if number > MAX_LINES:
            raise TooLarge(f"The file has more than the limit of {MAX_LINES:,} lines.")
        yield line.removeprefix(codecs.BOM_UTF8) if number == 1 else line


def document(pieces: Iterator[bytes]) -> bytes:
    """A file that is one JSON document, and so has to be held whole."""
    whole = io.BytesIO()
    for piece in pieces:
        whole.write(piece)
        if whole.tell() > MAX_DOCUMENT_BYTES:
            raise TooLarge(f"A file that is one JSON document may hold at most {MAX_DOCUMENT_BYTES // MIB} MiB.")
    content = whole.getvalue()
    if _crowded(content):
        raise TooLarge(f"A file that is one JSON document may hold at most {MAX_VALUES:,} values.")
    return content


def rest_of(content: BinaryIO) -> Iterator[bytes]:
    return iter(partial(content.read, _CHUNK_BYTES), b"")


def file_lines(path: Path, skipped: Skipped) -> Iterator[bytes]:
    with path.open("rb", buffering=_CHUNK_BYTES) as file:
        is_compressed = file.read(len(_ZSTD)).startswith((_GZIP, _ZSTD))
        file.seek(0)
        yield from lines(plain(file) if is_compressed else file, skipped)


def file_document(path: Path) -> bytes:
    with path.open("rb") as file:
        return document(rest_of(plain(file)))


def _crowded(text: bytes) -> bool:
    return text.count(b",") + text.count(b"{") > MAX_VALUES
