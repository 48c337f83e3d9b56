"""OpenRouter's activity export, with a row for each request. `cost_total` is the whole charge."""

from decimal import Decimal

from spendweb.finance.readers import cells
from spendweb.finance.readers.bill import ZERO, Bill, Category, Item
from spendweb.sheets import Sheet

ROUNDING_USD = Decimal("0.000001")
_FEES = {
    "cost_web_search": (Category.WEB_SEARCH, "Web search"),
    "cost_file_processing": (Category.OTHER, "File processing"),
}


def _read(sheet: Sheet) -> Bill:
    bill = Bill("openrouter", "Activity CSV")
    for row in sheet.rows:
        day, api_key = cells.utc_day(row, "created_at"), cells.name(row, "api_key_name")
        # Only a request that gave no output may lack its cost.
        is_answered = bool(row.decimal("tokens_completion"))
        usd = cells.amount(row, "cost_total") if is_answered else row.decimal("cost_total") or ZERO
        for column, (category, description) in _FEES.items():
            if fee := row.decimal(column):
                bill.charge(day, Item(category, description=description, api_key=api_key), fee)
                usd -= fee
        item = Item(model=cells.name(row, "model_permaslug"), api_key=api_key)
        bill.charge(day, item, usd, ROUNDING_USD)
        if (prompt := row.decimal("tokens_prompt")) is not None:
            cached, output = row.decimal("tokens_cached") or ZERO, row.decimal("tokens_completion")
            bill.count(day, item, {"input": max(prompt - cached, ZERO), "cache_read": cached, "output": output})
    if "tokens_cached" not in sheet.columns:
        bill.counts.clear()  # Older exports do not split out cached tokens, so their counts cannot be priced.
    return bill


CSV = cells.CsvKind(
    ("cost_total", "model_permaslug"),
    ("created_at",),
    ("api_key_name", "tokens_prompt", "tokens_cached", "tokens_completion", *_FEES),
    _read,
)
