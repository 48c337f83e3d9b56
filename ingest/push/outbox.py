"""Gathers parts into bundles, and sends each while the next is being read."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import zstandard

from ingest.push.problems import Rejected
from ingest.push.server import Server
from ingest.sources import bundle

# The first is small, so that the server starts counting early. Each next one is twice the size.
FIRST_BUNDLE_BYTES = 2**19
LARGEST_BUNDLE_BYTES = 2**22
REFUSED_FOR_CONTENT = (400, 413, 415, 422)


class OutboxItem(NamedTuple):
    """A part of a file. With a stamp and no line, it marks the end of the file."""

    path: str
    line: bytes = b""
    digests: tuple[str, ...] = ()
    stamp: str = ""


class Outbox:
    def __init__(
        self, server: Server, delivered: Callable[[list[OutboxItem]], None], refused: Callable[[OutboxItem, str], None]
    ) -> None:
        self.upload_ids: list[str] = []
        self.sent_bytes = 0
        self._server, self._delivered, self._refused = server, delivered, refused
        self._items: list[OutboxItem] = []
        self._bytes, self._limit_bytes = 0, FIRST_BUNDLE_BYTES
        self._sender: threading.Thread | None = None
        self._failure: Exception | None = None

    def add(self, item: OutboxItem) -> None:
        self._items.append(item)
        self._bytes += len(item.line)
        if self._bytes >= self._limit_bytes:
            self._await_sender()
            self._sender = threading.Thread(target=self._send_in_thread, args=[self._items], daemon=True)
            self._sender.start()
            self._items, self._bytes, self._limit_bytes = [], 0, min(2 * self._limit_bytes, LARGEST_BUNDLE_BYTES)

    def finish(self) -> None:
        self._await_sender()
        self._send(self._items)

    def _await_sender(self) -> None:
        if self._sender:
            self._sender.join()
        if self._failure:
            raise self._failure

    def _send_in_thread(self, items: list[OutboxItem]) -> None:
        try:
            self._send(items)
        except Exception as error:
            self._failure = error

    def _send(self, items: list[OutboxItem], *, is_half: bool = False) -> None:
        if lines := [item.line for item in items if item.line]:
            body = zstandard.compress(b"".join([bundle.HEADER, *lines]), 1)
            try:
                self.upload_ids.append(self._server.upload(body))
            except Rejected as rejection:
                if rejection.status not in REFUSED_FOR_CONTENT:
                    raise
                if not is_half:
                    self._server.upload(bundle.HEADER)  # An empty bundle, which raises if the server refuses any.
                self._send_halves(items, rejection)
                return
            self.sent_bytes += len(body)
        self._delivered(items)

    def _send_halves(self, items: list[OutboxItem], rejection: Rejected) -> None:
        """Halving gets past a proxy's size limit, and keeps one bad part from blocking the others for ever."""
        if len(items) == 1:
            self._refused(items[0], str(rejection))
        else:
            self._send(items[: len(items) // 2], is_half=True)
            self._send(items[len(items) // 2 :], is_half=True)
