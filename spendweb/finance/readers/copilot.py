"""GitHub Copilot's usage report. `net_amount` is owed; the gross amount includes what the plan's allowance covers."""

from spendweb.finance.readers import cells
from spendweb.finance.readers.bill import Bill, BillError, Category, Item
from spendweb.sheets import Sheet

_COUNTS = {
    "input": ("total_input_tokens",),
    "output": ("total_output_tokens",),
    "cache_read": ("total_cache_read_tokens",),
    "cache_write": ("total_cache_creation_tokens", "total_cache_write_tokens"),
}


def _read(sheet: Sheet) -> Bill:
    bill = Bill("github-copilot", "Usage report")
    for row in sheet.rows:
        sku, model = cells.name(row, "sku").lower(), cells.name(row, "model")
        # GitHub's general report also lists Actions, Packages and other products.
        if not model and "copilot" not in f"{sku} {cells.name(row, 'product').lower()}":
            continue
        day, net = cells.utc_day(row, "date"), cells.amount(row, "net_amount")
        workspace = cells.name(row, "organization")
        if "month" in cells.name(row, "unit_type").lower():
            bill.charge(day, Item(Category.SEATS, description=sku, workspace=workspace), net)
            continue
        item = Item(model=model[6:] if model.lower().startswith("auto: ") else model, workspace=workspace)
        gross = row.decimal("gross_amount") or net
        bill.charge(day, item, gross)
        bill.charge(day, Item(Category.ALLOWANCE, description="Plan allowance", workspace=workspace), net - gross)
        if any((counts := {name: row.decimal(name) for name in _COUNTS}).values()):
            bill.count(day, item, counts)
    if not bill.money:
        raise BillError("This GitHub report has no Copilot rows. Get the report from the AI usage page.")
    return bill


CSV = cells.CsvKind(
    ("sku", "net_amount"), ("date",), ("product", "model", "unit_type", "gross_amount", "organization"), _read, _COUNTS
)
