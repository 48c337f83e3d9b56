"""A statement as FOCUS 1.2, with the two provider columns that 1.3 added. Its costs add up to the statement's total."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date
from decimal import ROUND_DOWN, Decimal
from functools import cache
from zoneinfo import ZoneInfo

from ingest.ledger.models import PricedBy
from ingest.records import TOKEN_CLASSES
from pricing.book.models import Card
from spendweb.finance import months, providers
from spendweb.finance.readers.bill import ZERO
from spendweb.finance.statements import live
from spendweb.finance.statements.content import BillPart, Entry, Kind
from spendweb.finance.statements.pooling import ADJUSTMENTS
from spendweb.finance.statements.table import Table, cell_of
from spendweb.reports.figures import plain
from spendweb.reports.periods import ONE_DAY, midnight
from spendweb.reports.query import Row

COLUMNS = (
    *("BilledCost", "BillingAccountId", "BillingAccountName", "BillingCurrency", "BillingPeriodEnd"),
    *("BillingPeriodStart", "ChargeCategory", "ChargeClass", "ChargeDescription", "ChargeFrequency"),
    *("ChargePeriodEnd", "ChargePeriodStart", "ConsumedQuantity", "ConsumedUnit", "ContractedCost"),
    *("ContractedUnitPrice", "EffectiveCost", "HostProviderName", "InvoiceId", "InvoiceIssuerName", "ListCost"),
    *("ListUnitPrice", "PricingCategory", "PricingQuantity", "PricingUnit", "ProviderName", "PublisherName"),
    *("ServiceCategory", "ServiceName", "ServiceProviderName", "ServiceSubcategory", "SkuId", "SkuMeter"),
    *("SkuPriceDetails", "SkuPriceId", "Tags", "x_CostCentre", "x_CostType"),
)
SEVERAL = "Several providers"
MILLION = 10**6
SHARE_DIGITS = Decimal("1e-6")
_METERS = {
    "input": ("Input tokens", {"x_TokenDirection": "Input", "x_TokenCacheAction": "Uncached"}),
    "cache_read": ("Cache read tokens", {"x_TokenDirection": "Input", "x_TokenCacheAction": "Read"}),
    "cache_write": ("Cache write tokens", {"x_TokenDirection": "Input", "x_TokenCacheAction": "Write"}),
    "cache_write_long": ("Long cache write tokens", {"x_TokenDirection": "Input", "x_TokenCacheAction": "Write"}),
    "output": ("Output tokens", {"x_TokenDirection": "Output"}),
}
_MAKERS = {"claude": "Anthropic", "gpt": "OpenAI", "gemini": "Google"}
_BILL_CATEGORIES = {BillPart.TAX.value: "Tax", BillPart.CREDIT.value: "Credit"}

Cells = dict[str, str | Decimal]


def rows(statement: Table, usage: list[Row]) -> Iterator[list[str]]:
    """`usage` is the month's report by day and price. Without it, each usage line is one row for the month."""
    content, month = statement.content, months.of(statement.content.month)
    zone = ZoneInfo(content.time_zone)
    left: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    left.update({(row.cost_centre, column): usd for row in statement.rows for column, usd in row.usd.items()})

    def written(entry: Entry, charge: Cells, day: date | None = None) -> list[str]:
        first, end = (day, day + ONE_DAY) if day else (entry.month, months.of(entry.month).last + ONE_DAY)
        cells = {
            **_described(entry),
            "BillingAccountName": content.organisation,
            "BillingPeriodStart": _instant(month.first, zone),
            "BillingPeriodEnd": _instant(month.last + ONE_DAY, zone),
            "ChargePeriodStart": _instant(first, zone),
            "ChargePeriodEnd": _instant(end, zone),
            "ChargeClass": "" if entry.month == content.month else "Correction",
            **charge,
        }
        left[cell_of(entry, content)] -= Decimal(charge["BilledCost"])
        return [_text(cells.get(column, "")) for column in COLUMNS]

    cards = Card.objects.in_bulk({row.group["card"] for row in usage} - {None})
    for row in usage:
        for line in live.usage_lines(month, [row]):
            for charge in _usage_charges(row, line.entry, line.usd, cards.get(row.group["card"])):
                yield written(line.entry, charge, row.group["day"])
    for line in content.lines:
        is_own = line.entry.month == content.month
        if not (usage and is_own and line.entry.kind in (Kind.MEASURED, Kind.ESTIMATED)):
            yield from (written(line.entry, charge) for charge in _line_charges(line.entry, line.usd, is_own))
    for (name, column), usd in list(left.items()):
        if usd:
            rounding: Cells = {**_costs(usd, "Adjustment"), "ChargeDescription": "Rounding to whole cents"}
            entry = Entry(month.previous().first if column == ADJUSTMENTS else month.first, name, Kind.MEASURED)
            yield written(entry, rounding | {"x_CostType": "rounding"})


def _usage_charges(row: Row, entry: Entry, usd: Decimal, card: Card | None) -> Iterator[Cells]:
    """A row for each meter at the price's own rate, and one for what is left, such as web searches or a surcharge."""
    figures = row.figures
    counts = {name: count for name in TOKEN_CLASSES if (count := getattr(figures, name))}
    rates = {name: rate for name in counts if (rate := getattr(card, name, None)) is not None}
    at_rates_usd = sum((counts[name] * rate / MILLION for name, rate in rates.items()), ZERO)
    list_usd = figures.metered_list_value_usd
    # A charge that the provider reported, or an off-peak price, cannot be split by meter.
    if card is None or row.group["priced_by"] == PricedBy.EXACT or not 0 < at_rates_usd <= list_usd:
        consumed: Cells = {"ConsumedQuantity": Decimal(figures.tokens), "ConsumedUnit": "Tokens"}
        yield _lump(entry, usd, "Usage", "Usage") | consumed
        return
    paid_share = (usd / list_usd).quantize(SHARE_DIGITS, ROUND_DOWN)
    for name, rate in rates.items():
        quantity, (meter, details) = Decimal(counts[name]) / MILLION, _METERS[name]
        yield {
            **_costs(quantity * rate * paid_share, "Usage"),
            **_priced(entry, meter, quantity, "1000000 Tokens", rate, rate * paid_share),
            "ListCost": quantity * rate,
            "ConsumedQuantity": Decimal(counts[name]),
            "ConsumedUnit": "Tokens",
            "SkuPriceId": f"{entry.provider}/{entry.detail}/{name}/{card.pk}",
            "SkuPriceDetails": json.dumps({"x_ModelId": entry.detail, **details}),
        }
    if rest_usd := usd - at_rates_usd * paid_share:
        yield _lump(entry, rest_usd, "Usage", "Web searches and surcharges")


def _line_charges(entry: Entry, usd: Decimal, is_own: bool) -> list[Cells]:
    def charge(amount: Decimal, category: str, meter: str) -> Cells:
        return _lump(entry, amount, category, meter) if is_own else _costs(amount, category)

    if entry.kind == Kind.BILLED_NOT_SEEN:
        return [_costs(usd, _BILL_CATEGORIES.get(entry.detail, "Adjustment"))]
    if entry.kind == Kind.SEAT_FEES:  # FOCUS moves a purchase's effective cost to the usage that it covers.
        used = charge(ZERO, "Usage", "Use of seats") | {"EffectiveCost": usd}
        return [charge(usd, "Purchase", "Seats") | {"EffectiveCost": ZERO}, used]
    return [charge(usd, "Usage", "Usage")]


def _lump(entry: Entry, usd: Decimal, category: str, meter: str) -> Cells:
    """FOCUS wants a quantity and a unit price for all usage and purchases, so a sum is one unit at its own price."""
    consumed: Cells = {"ConsumedQuantity": Decimal(1), "ConsumedUnit": "Units"} if category == "Usage" else {}
    return _costs(usd, category) | _priced(entry, meter, Decimal(1), "Units", usd, usd) | consumed


def _costs(usd: Decimal, category: str) -> Cells:
    frequency = {"Usage": "Usage-Based", "Purchase": "Recurring"}.get(category, "One-Time")
    costs: Cells = dict.fromkeys(("BilledCost", "EffectiveCost", "ContractedCost", "ListCost"), usd)
    return costs | {"ChargeCategory": category, "ChargeFrequency": frequency}


def _priced(entry: Entry, meter: str, quantity: Decimal, unit: str, list_usd: Decimal, paid_usd: Decimal) -> Cells:
    sku = "/".join(filter(None, (entry.provider, entry.detail, meter.lower().replace(" ", "-"))))
    return {
        "ChargeDescription": ": ".join(filter(None, (meter, entry.detail))),
        "PricingCategory": "Standard",
        "PricingQuantity": quantity,
        "PricingUnit": unit,
        "ListUnitPrice": list_usd,
        "ContractedUnitPrice": paid_usd,
        "SkuId": sku,
        "SkuPriceId": sku,
        "SkuMeter": meter,
    }


def _described(entry: Entry) -> Cells:
    seller = providers.name(entry.provider) if entry.provider else SEVERAL
    is_usage = entry.kind in (Kind.MEASURED, Kind.ESTIMATED)
    model = entry.detail if is_usage else ""
    tags = {"cost_centre": entry.cost_centre} | ({"model": model} if model else {})
    return {
        **dict.fromkeys(("ProviderName", "ServiceProviderName", "HostProviderName", "InvoiceIssuerName"), seller),
        "PublisherName": next((maker for word, maker in _MAKERS.items() if word in model), seller),
        "BillingAccountId": entry.provider or "several",
        "BillingCurrency": "USD",
        "ChargeDescription": ": ".join(filter(None, (entry.kind.label, entry.detail))),
        "ServiceName": seller,
        "ServiceCategory": "AI and Machine Learning",
        "ServiceSubcategory": "Generative AI",
        "Tags": json.dumps(tags),
        "x_CostCentre": entry.cost_centre,
        "x_CostType": entry.kind.value,
    }


@cache
def _instant(day: date, zone: ZoneInfo) -> str:
    return f"{midnight(day, zone).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _text(value: str | Decimal) -> str:
    """A whole number gets a decimal point, or a reader may take its column for integers."""
    if isinstance(value, str):
        return value
    text = plain(value)
    return text if "." in text else f"{text}.0"
