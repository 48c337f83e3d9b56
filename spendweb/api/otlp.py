"""OTLP over HTTP. Exporters retry only 429, 502, 503 and 504, so any other error loses the batch."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.exceptions import APIException
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from ingest.otlp import replies
from ingest.otlp.records import MAX_EXPORT_BYTES, Signal
from ingest.otlp.reduce import JSON, PROTOBUF
from ingest.sources import streams
from ingest.sources.parts import Refused, TooLarge
from spendweb.accounts.models import Token
from spendweb.accounts.tokens import bearer_secret
from spendweb.api.access import SENDERS, token_of
from spendweb.api.errors import handle
from spendweb.api.otlp_exports import FAILED, TOO_LARGE, log_failure, take_export
from spendweb.bodies import open_body
from spendweb.connectors.otlp_refusals import RATE_LIMITED, note_bad_token, note_refusal

ENCODINGS = ("", "identity", "gzip", "zstd")
MAX_DISCARDED_BYTES = 8 * MAX_EXPORT_BYTES

LARGE_BYTES = 2 * 2**20  # An export is held whole, so a process's threads take turns with larger ones.
TURN_SECONDS = 8  # Exporters give up after 10.
_holding_large = Lock()


class Unsupported(APIException):
    status_code = 415


class Busy(APIException):
    status_code = 503
    default_detail = "The server is reading another large export. Try again."
    wait = 5


def _reply(description: str) -> OpenApiResponse:
    return OpenApiResponse(OpenApiTypes.OBJECT, description)


class Receiver(APIView):
    signal = Signal.LOGS
    token_scopes = SENDERS

    @extend_schema(
        summary="Receive an OTLP export, as protobuf or JSON",
        tags=["usage"],
        request={JSON: OpenApiTypes.OBJECT, PROTOBUF: OpenApiTypes.BINARY},
        responses={
            200: _reply("Committed. Records that could not be used are counted in partialSuccess."),
            **{
                (status, kind): _reply("A google.rpc.Status, in the encoding of the request.")
                for status in replies.RPC_CODES
                for kind in (JSON, PROTOBUF)
            },
        },
    )
    def post(self, request: Request) -> HttpResponse:
        if self.sent_type not in (JSON, PROTOBUF):
            raise Unsupported(f"Send {PROTOBUF} or {JSON}. OTLP over gRPC has a port of its own.")
        if request.headers.get("Content-Encoding", "").strip().lower() not in ENCODINGS:
            raise Unsupported("Send the body uncompressed, or compressed with gzip or zstd.")
        with _whole_body(request) as body:
            reply = take_export(token_of(request), self.signal, body, self.media_type)
        return HttpResponse(reply, content_type=self.media_type)

    @property
    def sent_type(self) -> str:
        return self.request._request.content_type or ""

    @property
    def media_type(self) -> str:
        return JSON if self.sent_type == JSON else PROTOBUF

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The request's own type decides, whatever it says that it accepts."""
        return JSONRenderer(), JSON

    def handle_exception(self, exc: Exception) -> Any:
        answer = handle(exc, self.get_exception_handler_context())
        if answer is None:
            log_failure(exc)
            status, message = 500, FAILED
        else:
            status, message = answer.status_code, str(answer.data["detail"])
        response = HttpResponse(replies.refused(status, message, self.media_type), self.media_type, status)
        if answer is not None and answer.has_header("Retry-After"):
            response["Retry-After"] = answer["Retry-After"]
        if status == 401:
            response["WWW-Authenticate"] = "Bearer"
        if status not in (401, 503):
            _discard_body(self.request)
        if self.request.method == "POST" and status != 503:
            self._note(status, message)
        return response

    def _note(self, status: int, message: str) -> None:
        if status == 401:
            note_bad_token(bearer_secret(self.request.headers.get("Authorization", "")), self.signal)
        elif isinstance(self.request.auth, Token):
            note_refusal(self.request.auth.user_id, RATE_LIMITED if status == 429 else message, self.signal)


@contextmanager
def _whole_body(request: Request) -> Iterator[bytes]:
    with ExitStack() as turn:
        whole, has_turn = io.BytesIO(), False
        for chunk in streams.rest_of(streams.plain(open_body(request))):
            whole.write(chunk)
            if whole.tell() > MAX_EXPORT_BYTES:
                raise TooLarge(TOO_LARGE)
            if whole.tell() > LARGE_BYTES and not has_turn:
                if not (has_turn := _holding_large.acquire(timeout=TURN_SECONDS)):
                    raise Busy
                turn.callback(_holding_large.release)
        yield whole.getvalue()


def _discard_body(request: Request) -> None:
    """A sender that is cut off while it writes sees a broken connection, not the refusal, and tries again."""
    with suppress(Refused):
        body, left = open_body(request), MAX_DISCARDED_BYTES
        while left > 0 and (chunk := body.read(LARGE_BYTES)):
            left -= len(chunk)


VIEWS = {signal: Receiver.as_view(signal=signal) for signal in Signal}
_BY_PATH = {f"/v1/{signal}": view for signal, view in VIEWS.items()}


class ExportMiddleware:
    """Takes exports past the middleware of the pages, which would be a quarter of a small export's time."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or request.path_info not in _BY_PATH:
            return self.get_response(request)
        request.get_host()  # Refuses a host that is not allowed.
        response: HttpResponse = _BY_PATH[request.path_info](request)
        response["Content-Length"] = len(response.content)
        return response


urlpatterns = [path(f"v1/{signal}", view, name=f"otlp-{signal}") for signal, view in VIEWS.items()]
