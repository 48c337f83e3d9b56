"""What the HTTP and gRPC receivers do with an OTLP export: reduce it, commit it, and answer."""

import logging
import traceback
from contextlib import nullcontext
from threading import Lock

from django.utils import timezone

from ingest.otlp import replies
from ingest.otlp.records import MAX_EXPORT_BYTES, Signal
from ingest.otlp.reduce import reduce_export
from ingest.sources.parts import Skipped
from ingest.uploads.models import Route
from spendweb.accounts.models import Token
from spendweb.jobs.uploads import receive_and_wake

logger = logging.getLogger(__name__)

TOO_LARGE = f"The export is larger than {MAX_EXPORT_BYTES // 2**20} MiB. Send smaller batches."
FAILED = "The server failed to read the export. Its log has the details."
SLOW_TO_DECODE_BYTES = 128 * 2**10  # Threads take turns with larger exports, which limits the process's memory.

_decoding = Lock()


def take_export(token: Token, signal: Signal, body: bytes, content_type: str) -> bytes:
    """The reply, once the usage is committed. Raises Refused or TooLarge."""
    skipped = Skipped()
    with _decoding if len(body) > SLOW_TO_DECODE_BYTES else nullcontext():
        parts = reduce_export(signal, body, content_type, skipped, timezone.now())
    if parts or skipped:
        receive_and_wake(token.user, parts, skipped, route=Route.OTLP, token=token, name=signal)
    return replies.accepted(signal, skipped, content_type)


def log_failure(error: Exception) -> None:
    """An error's own text may quote the export, so only its type and place are logged."""
    logger.error("%s in an export:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
