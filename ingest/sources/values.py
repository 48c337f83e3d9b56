"""The kinds of value that an allow-list may hold. None has room for a sentence, a NUL or a number that overflows."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

MAX_TOKENS = 10**9  # In one class of one request.
MAX_TOTAL_TOKENS = 10**13  # In one class of a running total.
MAX_SEARCHES = 10**5
MAX_DURATION_MS = 30 * 86_400_000
EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)
LATEST_AHEAD = timedelta(days=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Whole numbers are counts: a line with a bad one is skipped. Any other bad value is only left out of its line.
Count = Annotated[int, Meta(ge=0, le=MAX_TOKENS)]
Total = Annotated[int, Meta(ge=0, le=MAX_TOTAL_TOKENS)]
Searches = Annotated[int, Meta(ge=0, le=MAX_SEARCHES)]

Id = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.:/+=@#|-]{0,512}+\Z")]
Word = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.:/+@-]{0,80}+\Z")]
Model = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_.:/+=@~,<>\[\]()-]{0,256}+\Z")]
Branch = Annotated[str, Meta(pattern=r"\A[^\s\x00-\x1f\x7f\ud800-\udfff]{0,255}\Z")]
Folder = Annotated[str, Meta(pattern=r"\A(?:[/\\~]|[A-Za-z]:[/\\])[^\x00-\x1f\x7f\ud800-\udfff]{0,400}\Z")]
Time = Annotated[datetime, Meta(tz=True)]
EpochMs = Annotated[float, Meta(ge=0, le=10**14)]
EpochSeconds = Annotated[float, Meta(ge=0, le=10**11)]
DurationMs = Annotated[float, Meta(ge=0, le=MAX_DURATION_MS)]
Minutes = Annotated[float, Meta(ge=1, le=10**6)]
Percent = Annotated[float, Meta(ge=0, le=10**4)]
Usd = Annotated[float, Meta(ge=0, le=10**6)]


class Allowed(Struct, omit_defaults=True, gc=False):
    """The base of every allow-list. Fields that a subclass does not declare are never read."""


def fitting(text: str, kind: Any) -> str:
    """The text if it is a valid value of that kind, or else an empty string."""
    return text if pattern_of(kind).search(text) else ""


def all_fit(texts: Iterable[str], kind: Any) -> bool:
    return all(map(pattern_of(kind).search, texts))


@cache
def pattern_of(kind: Any) -> re.Pattern[str]:
    return re.compile(msgspec.inspect.type_info(kind).pattern)  # type: ignore[attr-defined]


def from_epoch_ms(milliseconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def client_figure(usd: float | None) -> Decimal | None:
    """An agent's own cost, without floating-point noise. Agents write 0 when they do not know the price."""
    return (Decimal(f"{usd:.12f}").normalize() or None) if usd else None
