"""Cursor's allow-list, applied to the dashboard's CSV export and to the Admin API's events."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC
from decimal import Decimal
from hashlib import blake2b

import msgspec
from msgspec import Struct

from ingest.otlp.rows import email_address
from ingest.sources.batching import parts_by_person
from ingest.sources.decoding import FAILURES
from ingest.sources.parts import Part, Refused, Skipped
from ingest.sources.tables import read_table, whole_number
from ingest.sources.values import Allowed, Count, EpochMs, Model, Time, Usd, Word, fitting, from_epoch_ms
from spendweb.sheets import Row

NAME, VERSION = "cursor", 1
WRITTEN, UNCACHED, READ, OUTPUT = "Input (w/ Cache Write)", "Input (w/o Cache Write)", "Cache Read", "Output Tokens"
REQUIRED = ("Date", "Kind", "Model", WRITTEN, UNCACHED, READ, OUTPUT)
COLUMNS = dict.fromkeys((*REQUIRED, "User", "Cost"), ()) | {OUTPUT: ("Output",), "User": ("Email", "User Email")}
MAX_USD = 10**6


class Event(Allowed):
    """One use of Cursor, which may span many calls. The four counts are disjoint."""

    at: Time
    kind: Word  # How it is paid for, such as on-demand or included-in-pro.
    model: Model
    input: Count | None = None
    cache_write: Count | None = None
    cache_read: Count | None = None
    output: Count | None = None
    usd: Decimal | None = None
    copy: Word = ""  # Tells it from the other events of its export that have the same identity.

    @property
    def identity(self) -> str:
        """Events have no id, and a later export may change all but the time and the counts.

        The minute is enough beside counts, and survives a spreadsheet that drops the seconds.
        """
        counts = [count or 0 for count in (self.input, self.cache_write, self.cache_read, self.output)]
        milliseconds = round(self.at.timestamp() * 1000)
        return ":".join(map(str, (milliseconds // 60_000 if any(counts) else milliseconds, *counts)))


def reduce_csv(data: bytes, skipped: Skipped) -> Iterator[Part]:
    return _parts(read_table(data, COLUMNS, REQUIRED, _from_cells))


def _from_cells(row: Row) -> tuple[str, Event]:
    if (at := row.moment("Date", UTC)) is None:
        raise row.error("Date", "needs a date")
    kind, cost = _word(row.text("Kind")), _word(row.text("Cost"))
    usd = row.decimal("Cost") if re.search(r"\d", row.text("Cost")) else None
    if usd is not None and not 0 <= usd <= MAX_USD:
        raise row.error("Cost", f"is not between 0 and {MAX_USD:,}")
    if kind == "on-demand" and cost in ("free", "included"):
        kind = cost
    uncached, written, read, output = (whole_number(row, column) for column in (UNCACHED, WRITTEN, READ, OUTPUT))
    event = Event(at, kind, _model(row.text("Model", 256)), uncached, written, read, output, usd)
    return email_address(row.text("User", 400)), event


class _Tokens(Struct, rename="camel"):
    """A count of zero may be left out."""

    input_tokens: Count = 0
    cache_write_tokens: Count = 0
    cache_read_tokens: Count = 0
    output_tokens: Count = 0


class _ApiEvent(Struct, rename="camel"):
    timestamp: EpochMs
    kind: str | None = None
    model: str | None = None
    user_email: str | None = None
    token_usage: _Tokens | None = None
    charged_cents: Usd | None = None


class _Pagination(Struct, rename="camel"):
    has_next_page: bool


class ApiPage(Struct, rename="camel"):
    pagination: _Pagination
    total_usage_events_count: int | None = None
    usage_events: list[_ApiEvent] = []


def read_page(body: bytes) -> ApiPage:
    try:
        return msgspec.json.decode(body, type=ApiPage, strict=False)
    except FAILURES:
        raise Refused("Cursor’s reply is not a page of usage events. Upload its CSV export instead.") from None


def reduce_pages(pages: Iterable[ApiPage]) -> Iterator[Part]:
    """The pages of one query, whose range must start and end on whole minutes."""
    return _parts(_from_api(event) for page in pages for event in page.usage_events)


def _from_api(given: _ApiEvent) -> tuple[str, Event]:
    counts = msgspec.structs.astuple(given.token_usage) if given.token_usage else ()
    kind = _word(given.kind or "").removeprefix("usage-event-kind-")
    event = Event(from_epoch_ms(given.timestamp), kind, _model(given.model or ""), *counts)
    if given.charged_cents is not None:
        event.usd = Decimal(f"{given.charged_cents:.8f}").normalize() / 100
    return email_address(given.user_email or ""), event


def _parts(events: Iterable[tuple[str, Event]]) -> Iterator[Part]:
    return parts_by_person(_numbered(events), NAME, VERSION)


def _numbered(events: Iterable[tuple[str, Event]]) -> Iterator[tuple[str, Event]]:
    """Equal rows all count. So do two people's, even if one person uploads them all as their own."""
    copies: Counter[int] = Counter()
    first_person: dict[int, int] = {}
    for email, event in events:
        identity = event.identity
        if first_person.setdefault(hash(identity), hash(email)) != hash(email):
            event.copy = blake2b(f"{identity}:{email}".encode(), digest_size=4).hexdigest()
        if number := copies[hash((identity, email))]:
            event.copy += f"-{number}"
        copies[hash((identity, email))] += 1
        yield email, event


def _word(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text[:60].lower()))


def _model(text: str) -> str:
    return fitting("-".join(text.lower().split()), Model)
