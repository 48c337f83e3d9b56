"""A gunicorn worker in which slow and large request bodies cannot take every thread."""

import json
import select
import socket
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NoReturn

from gunicorn.workers.gthread import ThreadWorker

# A body counts as slow once it has kept its thread waiting this long, or is larger than this.
QUICK_SECONDS, QUICK_BYTES = 0.1, 2**20
SLOW_BODIES, SLOW_BODIES_PER_SENDER = 6, 3  # At one time, in one process.
STALLED_SECONDS = 30
SLOWEST_BYTES_PER_SECOND = 1000
DISCARD_SECONDS = 5


class Slots:
    """The senders of the slow bodies that this process is reading."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._senders: list[str] = []

    def take(self, sender: str) -> bool:
        with self._lock:
            if len(self._senders) >= SLOW_BODIES or self._senders.count(sender) >= SLOW_BODIES_PER_SENDER:
                return False
            self._senders.append(sender)
            return True

    def release(self, sender: str) -> None:
        with self._lock:
            self._senders.remove(sender)


class LimitedSocket:
    """Stands in for a connection's socket while the body of one request is read."""

    def __init__(self, connection: socket.socket, slots: Slots, sender: str, length: int) -> None:
        self._connection, self._slots, self._sender, self._length = connection, slots, sender, length
        self._received, self._waited_seconds = 0, 0.0
        self._has_slot = self._answered = False

    def recv(self, size: int) -> bytes:
        if self._answered:
            if not self._wait(QUICK_SECONDS):
                self._hang_up()
        elif not self._has_slot and not self._is_quick():
            self._has_slot = self._slots.take(self._sender)
            if not self._has_slot:
                self._refuse(HTTPStatus.TOO_MANY_REQUESTS, "Too many uploads are running at once. Send it again.")
        if self._has_slot:
            allowed = STALLED_SECONDS + self._received / SLOWEST_BYTES_PER_SECOND - self._waited_seconds
            if not self._wait(min(allowed, STALLED_SECONDS)):
                self._refuse(HTTPStatus.REQUEST_TIMEOUT, "The upload stalled. Check the network and send it again.")
        data = self._connection.recv(size)
        self._received += len(data)
        return data

    def mark_answered(self) -> None:
        if self._has_slot:
            self._slots.release(self._sender)
        self._has_slot, self._answered = False, True

    def _is_quick(self) -> bool:
        return max(self._length, self._received) <= QUICK_BYTES and self._wait(QUICK_SECONDS - self._waited_seconds)

    def _wait(self, seconds: float) -> bool:
        """Whether data arrived in time."""
        poll, start = select.poll(), time.monotonic()
        poll.register(self._connection, select.POLLIN)
        arrived = bool(poll.poll(max(0, seconds) * 1000))
        self._waited_seconds += time.monotonic() - start
        return arrived

    def _refuse(self, status: HTTPStatus, detail: str) -> NoReturn:
        """Answers in place of the view, which sees a broken connection and keeps nothing."""
        body = json.dumps({"detail": detail})
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\nRetry-After: 2\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        self._connection.sendall(f"{head}\r\n{body}".encode())
        self._hang_up()

    def _hang_up(self) -> NoReturn:
        self._connection.shutdown(socket.SHUT_RDWR)
        raise ConnectionResetError


class Worker(ThreadWorker):
    slots = Slots()

    def handle_request(self, req: Any, conn: Any) -> bool:
        headers = dict(req.headers)
        sender = headers.get("AUTHORIZATION") or headers.get("COOKIE", "")
        length = headers.get("CONTENT-LENGTH", "")
        limited = LimitedSocket(conn.sock, self.slots, sender, int(length) if length.isdecimal() else 0)
        req.unreader.sock = limited
        try:
            try:
                keep_alive = super().handle_request(req, conn)
            finally:
                limited.mark_answered()
            return _discard_rest(req.body, conn.sock) and keep_alive
        finally:
            req.unreader.sock = conn.sock


def _discard_rest(body: Any, connection: socket.socket) -> bool:
    """Reads what the view left unread, as many clients see the answer only after they have sent everything."""
    deadline = time.monotonic() + DISCARD_SECONDS
    with suppress(OSError):
        while time.monotonic() < deadline and not body.failed:
            if not body.read(1024):
                return True
        connection.shutdown(socket.SHUT_RDWR)
    return False
