"""Calls a vendor's JSON API, with paging and retries. Errors never quote a key or a reply. No Django."""

import logging
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import truststore

logging.getLogger("httpx").setLevel(logging.WARNING)  # Below this it logs each URL.

ATTEMPTS = 4
TIMEOUT_SECONDS = 30
MAX_WAIT_SECONDS = 30  # A longer wait would hold up the worker, so it is left to the caller's next run.
MAX_RETRY_AFTER_SECONDS = 24 * 3600
MAX_REPLY_BYTES = 32 * 2**20
MAX_PAGES = 1000

Arguments = Mapping[str, Any]


class FetchError(Exception):
    """Its text may be stored and shown. A permanent error will not go away until someone changes something."""

    def __init__(self, message: str, *, permanent: bool = False, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.retry_after_seconds = retry_after_seconds


@dataclass(frozen=True)
class Api:
    name: str  # The vendor, for messages.
    base_url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    auth: tuple[str, str] | None = field(default=None, repr=False)
    advice: Mapping[int, str] = field(default_factory=dict)  # By status: what it means and what to do.

    def call(self, method: str, path: str, arguments: Arguments) -> bytes:
        """The reply's body. `arguments` are the query of a GET, and the JSON body of anything else."""
        for attempt in range(ATTEMPTS - 1):
            try:
                return self._call_once(method, path, arguments)
            except FetchError as error:
                wait = 2**attempt if error.retry_after_seconds is None else error.retry_after_seconds
                if error.permanent or wait > MAX_WAIT_SECONDS:
                    raise
                time.sleep(wait)
        return self._call_once(method, path, arguments)

    def pages(
        self, method: str, path: str, arguments: Arguments, next_page: Callable[[bytes], Arguments | None]
    ) -> Iterator[bytes]:
        """Each page's body. `next_page` reads a body and gives the arguments that change, or None after the last."""
        for _ in range(MAX_PAGES):
            body = self.call(method, path, arguments)
            yield body
            if (changes := next_page(body)) is None:
                return
            if (following := {**arguments, **changes}) == arguments:
                raise FetchError(f"{self.name} sent the same page twice.")
            arguments = following
        raise FetchError(f"{self.name} sent more than {MAX_PAGES:,} pages.")

    def _call_once(self, method: str, path: str, arguments: Arguments) -> bytes:
        try:
            with httpx.stream(
                method,
                self.base_url + path,
                params=arguments if method == "GET" else None,
                json=None if method == "GET" else arguments,
                headers={"user-agent": "Spendweb", **self.headers},
                auth=self.auth,
                timeout=TIMEOUT_SECONDS,
                follow_redirects=False,  # A redirect would take the key to another host.
                verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            ) as reply:
                if not reply.is_success:
                    raise self._refusal(reply)
                body = bytearray()
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise FetchError(f"{self.name} sent more than {MAX_REPLY_BYTES // 2**20} MB.", permanent=True)
                return bytes(body)
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            raise FetchError("The key has a character that cannot be sent. Enter it again.", permanent=True) from None
        except httpx.HTTPError as error:
            raise FetchError(f"{self.name} could not be reached ({type(error).__name__}).") from None

    def _refusal(self, reply: httpx.Response) -> FetchError:
        status = reply.status_code
        return FetchError(
            f"{self.name} answered {status}. {self.advice.get(status, '')}".strip(),
            permanent=status < 500 and status not in (408, 429),
            retry_after_seconds=_retry_after_seconds(reply.headers.get("retry-after", "")),
        )


def _retry_after_seconds(header: str) -> float | None:
    """The header holds either seconds or an HTTP date."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        except (TypeError, ValueError):
            return None
    return min(seconds, MAX_RETRY_AFTER_SECONDS) if seconds > 0 else 0
