"""Shows admins the OTLP exports that were refused. An exporter drops such a batch and tells nobody."""

from contextlib import suppress
from hashlib import sha256

from django.core.cache import caches
from django.db import InterfaceError, OperationalError
from redis import RedisError

from ingest.uploads.models import Route
from ingest.uploads.store import refuse
from spendweb.accounts.models import Token
from spendweb.accounts.tokens import digest_of

QUIET_SECONDS = 600  # An exporter repeats its mistake every few seconds, and one note of it is enough.
STRANGER_KEY = "otlp:refused-stranger"
STRANGER_SECONDS = 86_400
DEAD_TOKEN = "The access token is revoked or expired, or its owner is deactivated. Give the exporter a new one."
RATE_LIMITED = "The access token passed its rate limit. Exporters send such batches again."


def note_refusal(sender_id: int, reason: str, name: str) -> None:
    with suppress(RedisError):
        key = f"otlp:refused:{sender_id}:{sha256(reason.encode()).hexdigest()}"
        if not caches["redis"].add(key, 1, QUIET_SECONDS):
            return
    with suppress(OperationalError, InterfaceError):
        refuse(sender_id, Route.OTLP, reason, name)


def note_bad_token(secret: str | None, signal: str) -> None:
    """A dead token still shows whose usage is being lost. An unknown one only sets a flag, so cannot fill a table."""
    with suppress(RedisError, OperationalError, InterfaceError):
        if secret and (token := Token.objects.filter(digest=digest_of(secret)).first()):
            note_refusal(token.user_id, DEAD_TOKEN, f"{signal}, {token}")
        else:
            caches["redis"].set(STRANGER_KEY, 1, STRANGER_SECONDS)


def strangers_were_refused() -> bool:
    """Whether an export without a known access token came in the last day."""
    with suppress(RedisError):
        return caches["redis"].has_key(STRANGER_KEY)
    return False
