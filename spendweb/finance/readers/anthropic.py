"""Anthropic's Console CSVs, which are in dollars, and its JSON reports, which are in cents."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from spendweb.finance.readers import cells
from spendweb.finance.readers.bill import ZERO, Bill, Category, Item, require_usd, text
from spendweb.sheets import Row, Sheet

PROVIDER = "anthropic"
ANALYTICS = "Analytics cost report"
HALF_A_CENT = Decimal("0.005")
_CSV_COUNTS = {
    "input": "usage_input_tokens_no_cache",
    "cache_read": "usage_input_tokens_cache_read",
    "cache_write": "usage_input_tokens_cache_write_5m",
    "cache_write_long": "usage_input_tokens_cache_write_1h",
    "output": "usage_output_tokens",
}


def _read_cost_csv(sheet: Sheet) -> Bill:
    bill = Bill(PROVIDER, "Cost CSV")
    for row in sheet.rows:
        item = _charged(cells.name(row, "cost_type"), cells.name(row, "model"), **_owner(row))
        bill.charge(cells.utc_day(row, "usage_date_utc"), item, cells.amount(row, "cost_usd"), HALF_A_CENT)
    return bill


def _read_usage_csv(sheet: Sheet) -> Bill:
    bill = Bill(PROVIDER, "Usage CSV")
    for row in sheet.rows:
        item = Item(
            model=cells.name(row, "model_version"),
            tier=cells.name(row, "usage_type"),
            speed=cells.name(row, "speed"),
            geo=cells.name(row, "inference_geo"),
            long_prompt=_is_long(cells.name(row, "context_window")),
            **_owner(row),
        )
        counts = {name: cells.amount(row, column) for name, column in _CSV_COUNTS.items()}
        bill.count(cells.utc_day(row, "usage_date_utc"), item, counts)
    return bill


COST_CSV = cells.CsvKind(
    ("usage_date_utc", "cost_usd"), (), ("model", "workspace", "api_key", "cost_type"), _read_cost_csv
)
USAGE_CSV = cells.CsvKind(
    ("usage_date_utc", "model_version"),
    tuple(_CSV_COUNTS.values()),
    ("workspace", "api_key", "usage_type", "context_window", "inference_geo", "speed"),
    _read_usage_csv,
)


class _Group(Struct, kw_only=True):
    model: str | None = None
    workspace_id: str | None = None
    api_key_id: str | None = None
    cost_type: str | None = None

    @property
    def owner(self) -> dict[str, Any]:
        return {"workspace": text(self.workspace_id), "api_key": text(self.api_key_id)}

    @property
    def charged(self) -> Item:
        return _charged(text(self.cost_type), text(self.model), **self.owner)


class _Cost(_Group):
    amount: Decimal
    currency: str = "USD"


class _CacheWrites(Struct):
    ephemeral_5m_input_tokens: Decimal = ZERO
    ephemeral_1h_input_tokens: Decimal = ZERO


class _Usage(_Group):
    uncached_input_tokens: Decimal
    output_tokens: Decimal
    cache_read_input_tokens: Decimal = ZERO
    cache_creation: _CacheWrites | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    context_window: str | None = None


class _Bucket(Struct):
    starting_at: Annotated[datetime, Meta(tz=True)]
    results: list[dict[str, Any]] = []
    group: dict[str, Any] = {}
    cost: _Cost | None = None


def read_cost_report(buckets: list[Any]) -> Bill:
    bill = Bill(PROVIDER, "Cost report")
    for day, bucket in _by_day(buckets, bill):
        bill.money.setdefault(day, {})
        for cost in msgspec.convert(bucket.results, list[_Cost]):
            _charge_cents(bill, day, cost.charged, cost)
    return bill


def read_analytics_cost(rows: list[Any]) -> Bill:
    bill = Bill(PROVIDER, ANALYTICS)
    for day, row in _by_day(rows, bill):
        _charge_cents(bill, day, msgspec.convert(row.group, _Group).charged, msgspec.convert(row.cost, _Cost))
    return bill


def read_usage_report(buckets: list[Any]) -> Bill:
    bill = Bill(PROVIDER, "Usage report")
    for day, bucket in _by_day(buckets, bill):
        bill.counts.setdefault(day, {})
        for usage in msgspec.convert(bucket.results, list[_Usage]):
            item = Item(
                model=text(usage.model),
                tier=text(usage.service_tier),
                speed=text(usage.speed),
                geo=text(usage.inference_geo),
                long_prompt=_is_long(text(usage.context_window)),
                **usage.owner,
            )
            writes = usage.cache_creation or _CacheWrites()
            counts = {
                "input": usage.uncached_input_tokens,
                "cache_read": usage.cache_read_input_tokens,
                "cache_write": writes.ephemeral_5m_input_tokens,
                "cache_write_long": writes.ephemeral_1h_input_tokens,
                "output": usage.output_tokens,
            }
            bill.count(day, item, counts)
    return bill


def _by_day(buckets: list[Any], bill: Bill) -> Iterator[tuple[date, _Bucket]]:
    for bucket in msgspec.convert(buckets, list[_Bucket]):
        day = bucket.starting_at.astimezone(UTC).date()
        bill.note_page_key(day, (bucket.starting_at.timestamp(), bucket.group))
        yield day, bucket


def _charge_cents(bill: Bill, day: date, item: Item, cost: _Cost) -> None:
    require_usd(cost.currency)
    bill.charge(day, item, cost.amount / 100)


def _charged(cost_type: str, model: str, **owner: Any) -> Item:
    """A report that is not grouped has no cost type, and is nearly all tokens."""
    kind = cost_type.lower().replace(" ", "_")
    if kind in ("", "token", "tokens"):
        return Item(model=model, **owner)
    category = Category.WEB_SEARCH if kind == "web_search" else Category.OTHER
    return Item(category, description=kind.replace("_", " ").capitalize(), **owner)


def _owner(row: Row) -> dict[str, Any]:
    return {"workspace": cells.name(row, "workspace"), "api_key": cells.name(row, "api_key")}


def _is_long(context_window: str) -> bool:
    """The ordinary window is `≤ 200k` or `0-200k`."""
    return context_window.lower().startswith((">", "200k"))
