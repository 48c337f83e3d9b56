"""Request bodies as streams. Nothing here writes to disk, because a raw body may hold prompts."""

from collections.abc import Iterator
from typing import BinaryIO

from django.http import HttpRequest
from multipart import MultipartError, MultipartSegment, PushMultipartParser
from rest_framework.request import Request

from ingest.sources.parts import Refused, TooLarge
from ingest.sources.streams import as_file
from spendweb.receiving import Interrupted

MAX_JSON_BYTES = 16 * 2**20
READ_BYTES = 2**18


def open_body(request: HttpRequest | Request) -> BinaryIO:
    return as_file(_body_chunks(request))


def read_body(request: HttpRequest | Request, limit: int = MAX_JSON_BYTES) -> bytes:
    body = open_body(request).read(limit + 1)
    if len(body) > limit:
        raise TooLarge(f"The body is larger than {limit // 2**20} MiB. Send it in smaller batches.")
    return body


def open_file(request: HttpRequest | Request) -> BinaryIO:
    """The one file of a request: its body, or the file in a multipart form."""
    http = request._request if isinstance(request, Request) else request
    if http.content_type != "multipart/form-data":
        return open_body(request)
    return as_file(_file_chunks(open_body(request), (http.content_params or {}).get("boundary", "")))


def _body_chunks(request: HttpRequest | Request) -> Iterator[bytes]:
    # Django reads a body without a length as empty, which would lose chunked exports in silence.
    chunked = "chunked" in request.META.get("HTTP_TRANSFER_ENCODING", "").lower()
    stream = request.META["wsgi.input"] if chunked else request
    length = request.META.get("CONTENT_LENGTH") or ""
    missing = int(length) if length.isdecimal() and not chunked else 0
    try:
        while chunk := stream.read(READ_BYTES):
            missing -= len(chunk)
            yield chunk
    except OSError:
        missing = 1
    if missing > 0:
        raise Interrupted("The connection closed before the whole upload arrived. Send it again.")


def _file_chunks(body: BinaryIO, boundary: str) -> Iterator[bytes]:
    files = 0
    try:
        with PushMultipartParser(boundary, max_segment_count=100) as parser:
            for event in parser.parse_blocking(body.read, READ_BYTES):
                if isinstance(event, MultipartSegment):
                    if event.filename is None:
                        raise Refused(
                            "Send the file as the form's only field; billing and name go in the query string."
                        )
                    if (files := files + 1) > 1:
                        raise Refused("The form holds more than one file. Send each file in a request of its own.")
                elif event:
                    yield bytes(event)
    except MultipartError:
        raise Refused("The multipart form is broken or cut short.") from None
