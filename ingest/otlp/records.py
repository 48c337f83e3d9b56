"""What both encodings are decoded to: one flat record of text for each log event, span or data point."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from hashlib import blake2b
from itertools import islice

from ingest.sources.parts import TooLarge
from ingest.tags import MAX_TAGS

MAX_EXPORT_BYTES = 32 * 2**20  # After decompression.
MAX_ELEMENTS = 1_500_000  # Each takes time and memory however few bytes it has.
MAX_RECORDS = 50_000  # Of those that mention a model or tokens; the others are passed over unread.
MAX_VALUE_BYTES = 4096

# The only metric that names its session, and so can be set against the requests that it repeats.
TOKEN_METRIC = "claude_code.token.usage"
STATUS_ERROR = 2
CUMULATIVE = 2
TAG = "spendweb.tag."  # Followed by the tag's key.

# Attributes by their own names, and the fields around them under names that begin with "otel.".
Record = dict[str, str]
# The attributes to read, each with the size beyond which it is passed over.
Wanted = Mapping[str, int]


class Signal(StrEnum):
    LOGS = "logs"
    METRICS = "metrics"
    TRACES = "traces"


def check_elements(count: int) -> None:
    if count > MAX_ELEMENTS:
        raise TooLarge(f"The export has more than {MAX_ELEMENTS:,} elements. Send smaller batches.")


def inheritable(resource: Record) -> Record:
    """Every record gets a copy of its resource's attributes, so their size and number are limited."""
    surplus = set(islice(sorted(name for name in resource if name.startswith(TAG)), 4 * MAX_TAGS, None))
    return {name: value for name, value in resource.items() if len(value) <= MAX_VALUE_BYTES and name not in surplus}


def size_limit(name: str, wanted: Wanted) -> int:
    """The most bytes that are read of an attribute, or -1 if it is not read at all."""
    return wanted.get(name) or (MAX_VALUE_BYTES if name.startswith(TAG) else -1)


def whole_number(record: Record, name: str) -> int:
    """Zero for anything else. The allow-list refuses a bad count later."""
    text = record.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def series_of(attributes: Iterable[tuple[str, str]]) -> str:
    """Names a metric's series by all its attributes, without keeping those that are not allowed."""
    return blake2b(repr(sorted(attributes)).encode(), digest_size=12).hexdigest()
