"""OTLP over gRPC, in a process of its own. Exporters retry UNAVAILABLE, and drop a batch on the other errors here."""

import signal as signals
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
from django.db import InterfaceError, OperationalError, close_old_connections
from django.utils import timezone

from ingest.otlp.records import MAX_EXPORT_BYTES, Signal
from ingest.otlp.reduce import PROTOBUF
from ingest.sources.parts import Refused, TooLarge
from spendweb.accounts import tokens
from spendweb.api.access import SENDERS, within_rate_limit
from spendweb.api.otlp_exports import FAILED, log_failure, take_export
from spendweb.connectors.otlp_refusals import RATE_LIMITED, note_bad_token, note_refusal

THREADS = 3  # Each holds a connection to Postgres, and one export in memory.
STOP_SECONDS = 10
SERVICES = {
    Signal.LOGS: "opentelemetry.proto.collector.logs.v1.LogsService",
    Signal.METRICS: "opentelemetry.proto.collector.metrics.v1.MetricsService",
    Signal.TRACES: "opentelemetry.proto.collector.trace.v1.TraceService",
}
NO_TOKEN = "Send a valid access token in the authorization header. Make one on the Connect page."
NOT_RECEIVED = f"The export was cut off, or is larger than {MAX_EXPORT_BYTES // 2**20} MiB. Send smaller batches."


class _Rejected(Exception):
    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        self.code, self.message = code, message


def start(host: str, port: int) -> grpc.Server:
    """Raises RuntimeError if the port is in use."""
    options = [("grpc.max_receive_message_length", MAX_EXPORT_BYTES), ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(THREADS), options=options)
    for signal, service in SERVICES.items():
        # On the wire a stream of one message is a unary call. As a stream, it is read only after the token is checked.
        export: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_unary_rpc_method_handler(partial(_export, signal))
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {"Export": export})])
    server.add_insecure_port(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    server.start()
    return server


def serve(host: str, port: int) -> None:
    """Runs until SIGTERM or SIGINT, and then lets the exports in progress finish."""
    server = start(host, port)
    for number in (signals.SIGTERM, signals.SIGINT):
        signals.signal(number, lambda *_: server.stop(STOP_SECONDS))
    server.wait_for_termination()


def _export(signal: Signal, messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
    close_old_connections()
    try:
        return _take(signal, messages, str(dict(context.invocation_metadata()).get("authorization", "")))
    except _Rejected as rejected:
        code, message = rejected.code, rejected.message
    except (OperationalError, InterfaceError):
        code, message = grpc.StatusCode.UNAVAILABLE, "The database is not available. Try again."
    except Exception as error:  # gRPC would send the error's text to the sender, and log it.
        log_failure(error)
        code, message = grpc.StatusCode.INTERNAL, FAILED
    finally:
        close_old_connections()
    context.set_code(code)
    context.set_details(message)
    return b""


def _take(signal: Signal, messages: Iterator[bytes], authorization: str) -> bytes:
    secret = tokens.bearer_secret(authorization)
    token = tokens.authenticate(secret, timezone.now()) if secret else None
    if token is None:
        note_bad_token(secret, signal)
        raise _Rejected(grpc.StatusCode.UNAUTHENTICATED, NO_TOKEN)
    if token.scope not in SENDERS:
        code, reason = grpc.StatusCode.PERMISSION_DENIED, "This access token cannot send usage."
    elif not within_rate_limit(token):
        code, reason = grpc.StatusCode.UNAVAILABLE, RATE_LIMITED
    else:
        try:
            return take_export(token, signal, next(messages), PROTOBUF)
        except (StopIteration, grpc.RpcError):
            code, reason = grpc.StatusCode.RESOURCE_EXHAUSTED, NOT_RECEIVED
        except TooLarge as refusal:
            code, reason = grpc.StatusCode.RESOURCE_EXHAUSTED, str(refusal)
        except Refused as refusal:
            code, reason = grpc.StatusCode.INVALID_ARGUMENT, str(refusal)
    note_refusal(token.user_id, reason, signal)
    raise _Rejected(code, reason)
