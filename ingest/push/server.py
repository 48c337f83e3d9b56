"""Calls to the Spendweb server, with retries and errors in plain words."""

import os
import ssl
import sys
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar

import httpx
import msgspec

from ingest.push import disk
from ingest.push.problems import Problem, Rejected, Unreachable
from ingest.push.replies import Accepted, Receipt
from ingest.push.settings import Login

Reply = TypeVar("Reply")

RETRIED_STATUSES = {408, 429, 500, 502, 503, 504}
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 120


class Server:
    def __init__(self, login: Login, *, attempts: int = 3, timeout_seconds: float = 30) -> None:
        self.url = login.url
        self._attempts = attempts
        bearer = {"Authorization": f"Bearer {login.token}"} if login.token else {}
        try:
            self._http = httpx.Client(
                base_url=f"{login.url}/api/v1",
                headers={"User-Agent": "spendweb-push", **bearer},
                timeout=httpx.Timeout(timeout_seconds, connect=min(timeout_seconds, 5)),
                verify=_trusted_certificates(login.url),
            )
        except (httpx.InvalidURL, ValueError, ImportError) as error:
            raise Problem(f"Cannot use {login.url} with these proxy settings: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, path: str, shape: type[Reply], query: Mapping[str, str | int | None] | None = None) -> Reply:
        given = {name: value for name, value in (query or {}).items() if value not in (None, "")}
        return self._call(self._http.build_request("GET", path, params=given), shape)

    def post(self, path: str, shape: type[Reply], payload: object) -> Reply:
        return self._call(self._http.build_request("POST", path, json=payload), shape)

    def post_form(self, path: str, shape: type[Reply], fields: Mapping[str, str]) -> Reply:
        return self._call(self._http.build_request("POST", path, data=fields), shape)

    def send(self, method: str, path: str, payload: object) -> None:
        """For the routes that answer 204."""
        self._answer(self._http.build_request(method, path, json=msgspec.to_builtins(payload)))

    def download(self, path: str) -> bytes:
        """The path starts at the server's root."""
        return self._answer(self._http.build_request("GET", f"{self.url}/{path.lstrip('/')}")).content

    def upload(self, bundle: bytes) -> str:
        """Returns the upload's id, once the server has stored it."""
        headers = {"Content-Type": "application/octet-stream"}
        return str(
            self._call(self._http.build_request("POST", "uploads", content=bundle, headers=headers), Accepted).id
        )

    def receipt(self, upload_id: str, wait_seconds: float = 0) -> Receipt:
        deadline, pause_seconds = time.monotonic() + wait_seconds, 0.04
        while True:
            receipt = self.get(f"uploads/{upload_id}", Receipt)
            if receipt.state != "waiting" or time.monotonic() + pause_seconds > deadline:
                return receipt
            time.sleep(pause_seconds)
            pause_seconds = min(pause_seconds * 1.5, 1)

    def _call(self, request: httpx.Request, shape: type[Reply]) -> Reply:
        try:
            return msgspec.json.decode(self._answer(request).content, type=shape)
        except msgspec.DecodeError as error:
            raise Unreachable(f"{self.url} did not answer as a Spendweb server does ({error}).") from error

    def _answer(self, request: httpx.Request) -> httpx.Response:
        response = self._send(request)
        if response.status_code == 401:
            advice = "It is wrong, revoked or expired. Run `spendweb-push login` to sign in again."
            raise Rejected(f"{self.url} does not accept this access token. {advice}", 401)
        if response.has_redirect_location:
            raise Problem(f"{self.url} redirects to {response.headers['Location']}. Sign in with the final address.")
        if not response.is_success:
            code = str(_fields(response).get("error", ""))
            raise Rejected(f"{self.url} answered {_cause(response)}", response.status_code, code)
        return response

    def _send(self, request: httpx.Request) -> httpx.Response:
        """Every call may be repeated, as the server counts a request once however often it arrives."""
        for attempt in range(self._attempts):
            pause_seconds = FIRST_PAUSE_SECONDS * 2**attempt
            try:
                response = self._http.send(request)
            except httpx.RequestError as error:
                failure = f"Cannot reach {self.url}: {str(error) or type(error).__name__}"
            else:
                if response.status_code not in RETRIED_STATUSES:
                    return response
                failure = f"{self.url} answered {_cause(response)}"
                pause_seconds = max(pause_seconds, _retry_after_seconds(response))
            if attempt + 1 == self._attempts or pause_seconds > LONGEST_PAUSE_SECONDS:
                break
            time.sleep(pause_seconds)
        raise Unreachable(failure)


def _trusted_certificates(url: str) -> ssl.SSLContext:
    """The system's store, where a company keeps its own. Loading it is slow, so plain HTTP gets none."""
    if url.startswith("http://"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    import certifi
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    if not (file or folder) and sys.platform == "linux" and not ssl.get_default_verify_paths().cafile:
        file = certifi.where()  # A slim container has no store of its own.
    if file or folder:
        context.load_verify_locations(file, folder)
    return context


def _retry_after_seconds(response: httpx.Response) -> float:
    """The header holds either seconds or a date."""
    value = response.headers.get("Retry-After", "")
    try:
        return float(value) if value.isdigit() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0


def _cause(response: httpx.Response) -> str:
    fields = _fields(response)
    detail = fields.get("detail") or fields.get("error_description") or response.reason_phrase
    return f"{response.status_code}: {str(detail)[:500]}"


def _fields(response: httpx.Response) -> dict[str, Any]:
    return disk.parse_object(response.content)
