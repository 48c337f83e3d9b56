"""OpenAI's cost and usage exports, in dollars. The CSV and the JSON of each have the same fields."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from spendweb.finance.readers import cells
from spendweb.finance.readers.bill import Bill, Category, Item, require_usd, text
from spendweb.finance.readers.meters import MeteredBill, token_class
from spendweb.sheets import Row, Sheet

PROVIDER = "openai"
COST_RESULT = "organization.costs.result"
USAGE_RESULT = "organization.usage.completions.result"
MAX_UNIX_SECONDS = 2**32
_USAGE_COUNTS = ("input_tokens", "input_cached_tokens", "input_cache_write_tokens", "output_tokens")


class _Amount(Struct):
    value: Decimal
    currency: str = "usd"


class _Result(Struct, kw_only=True):
    model: str | None = None
    project_id: str | None = None
    project_name: str | None = None
    api_key_id: str | None = None

    @property
    def owner(self) -> dict[str, Any]:
        return {"workspace": text(self.project_name or self.project_id), "api_key": text(self.api_key_id)}


class _Cost(_Result):
    amount: _Amount
    line_item: str | None = None
    token_type: str | None = None
    quantity: Decimal | None = None
    quantity_unit: str | None = None


class _Usage(_Result):
    input_tokens: Decimal
    output_tokens: Decimal
    input_cached_tokens: Decimal | None = None
    input_cache_write_tokens: Decimal | None = None
    service_tier: str | None = None
    batch: bool | None = None


class _Bucket(Struct):
    start_time: Annotated[int, Meta(ge=0, le=MAX_UNIX_SECONDS)]
    results: list[dict[str, Any]]


def read_costs(buckets: list[Any]) -> Bill:
    metered = MeteredBill(Bill(PROVIDER, "Cost report"))
    for day, results in _by_day(buckets, metered.bill):
        metered.bill.money.setdefault(day, {})
        for cost in msgspec.convert(results, list[_Cost]):
            _add_cost(metered, day, cost)
    return metered.finished()


def read_usage(buckets: list[Any]) -> Bill:
    bill = Bill(PROVIDER, "Usage report")
    for day, results in _by_day(buckets, bill):
        bill.counts.setdefault(day, {})
        for usage in msgspec.convert(results, list[_Usage]):
            _add_usage(bill, day, usage)
    return bill


def _read_cost_csv(sheet: Sheet) -> Bill:
    metered = MeteredBill(Bill(PROVIDER, "Cost CSV"))
    for row in sheet.rows:
        day = _csv_day(row)
        metered.bill.money.setdefault(day, {})
        if row.text("amount_value") or row.text("amount_currency"):  # A day without usage is a row of blanks.
            amount = _Amount(cells.amount(row, "amount_value"), cells.name(row, "amount_currency"))
            names = _names(row, "line_item", "quantity_unit")
            _add_cost(metered, day, _Cost(amount=amount, quantity=row.decimal("quantity"), **names))
    return metered.finished()


def _read_usage_csv(sheet: Sheet) -> Bill:
    bill = Bill(PROVIDER, "Usage CSV")
    for row in sheet.rows:
        day = _csv_day(row)
        bill.counts.setdefault(day, {})
        counts: dict[str, Any] = {column: row.decimal(column) or Decimal(0) for column in _USAGE_COUNTS}
        if any(counts.values()):
            _add_usage(bill, day, _Usage(batch=row.flag("batch"), **counts, **_names(row, "model", "service_tier")))
    return bill


_OWNER = ("project_id", "project_name", "api_key_id")
COST_CSV = cells.CsvKind(
    ("start_time", "amount_value"),
    (),
    ("start_time_iso", "amount_currency", "line_item", "quantity", "quantity_unit", *_OWNER),
    _read_cost_csv,
)
USAGE_CSV = cells.CsvKind(
    ("start_time", "num_model_requests"),
    ("input_tokens", "output_tokens"),
    ("start_time_iso", "model", "service_tier", "batch", *_USAGE_COUNTS, *_OWNER),
    _read_usage_csv,
)


def _add_cost(metered: MeteredBill, day: date, cost: _Cost) -> None:
    """A line item reads `[product | ]model, meter`. It is empty where the export is not grouped by line item."""
    require_usd(cost.amount.currency)
    line_item = text(cost.line_item)
    product, _, rest = line_item.lower().rpartition(" | ")
    model, _, meter = rest.partition(", ")
    meter_class = token_class(meter) or token_class(text(cost.token_type))
    is_tokens = text(cost.quantity_unit).lower() == "tokens"
    if "scale tier" in line_item.lower() or (line_item and not meter_class and not is_tokens):
        category = Category.WEB_SEARCH if "web search" in line_item.lower() else Category.OTHER
        item = Item(category, description=line_item, **cost.owner)
    else:
        item = Item(model=text(cost.model) or model, tier="batch" if "batch" in product else "", **cost.owner)
    metered.add(day, item, cost.amount.value, meter_class, cost.quantity if is_tokens else None)


def _add_usage(bill: Bill, day: date, usage: _Usage) -> None:
    item = Item(model=text(usage.model), tier="batch" if usage.batch else text(usage.service_tier), **usage.owner)
    read, written = usage.input_cached_tokens or 0, usage.input_cache_write_tokens or 0
    uncached = usage.input_tokens - read - written
    bill.count(
        day, item, {"input": uncached, "cache_read": read, "cache_write": written, "output": usage.output_tokens}
    )


def _by_day(buckets: list[Any], bill: Bill) -> Iterator[tuple[date, list[dict[str, Any]]]]:
    for bucket in msgspec.convert(buckets, list[_Bucket]):
        day = datetime.fromtimestamp(bucket.start_time, UTC).date()
        bill.note_page_key(day, bucket.start_time)
        yield day, bucket.results


def _csv_day(row: Row) -> date:
    """A spreadsheet may shorten the Unix time to 1.8E+09, which loses the day. The ISO column then gives it."""
    seconds = row.decimal("start_time")
    if seconds is not None and 0 <= seconds <= MAX_UNIX_SECONDS and "e" not in row.text("start_time").lower():
        return datetime.fromtimestamp(int(seconds), UTC).date()
    if row.text("start_time_iso"):
        return cells.utc_day(row, "start_time_iso")
    raise row.error("start_time", "should be a Unix time with all its digits. Export the file again")


def _names(row: Row, *columns: str) -> dict[str, Any]:
    return {column: cells.name(row, column) for column in (*columns, *_OWNER)}
