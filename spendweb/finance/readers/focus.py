"""A cloud's FOCUS export. Only the rows of Bedrock, Vertex AI or Azure's AI models are kept."""

import re
from datetime import date, timedelta
from decimal import Decimal

from spendweb.finance import providers
from spendweb.finance.readers import cells
from spendweb.finance.readers.bill import Bill, BillError, Category, Item, require_usd
from spendweb.finance.readers.meters import MeteredBill, token_class
from spendweb.sheets import Row, Sheet

KIND = "FOCUS export"
HALF_A_DAY = timedelta(hours=12)
# For each provider: the cloud's name, and what its AI services are called. Claude is sold through each marketplace.
_CLOUDS = {
    "bedrock": (r"aws|amazon", r"bedrock"),
    "vertex": (r"google|gcp", r"vertex|claude"),
    "azure": (r"microsoft|azure", r"openai|foundry|cognitive services|azure ai services|claude"),
}
_CATEGORIES = {"tax": Category.TAX, "credit": Category.CREDIT}
_METER_COLUMNS = ("x_UsageType", "x_SkuMeterName", "SkuMeter", "ChargeDescription")
_SERVICE_COLUMNS = ("ServiceName", "x_SkuMeterCategory", "x_SkuMeterSubcategory")
# A meter's name starts with its model: `gpt 4.1 Inp glbl Tokens`, `Gemini 2.5 Pro Text Output - Predictions`.
_AFTER_MODEL = re.compile(
    r"[ -](input|inpt?|output|outp|opt|cached?|cchd|cd|text|thinking|batch|tokens?|ga)\b.*", re.IGNORECASE
)
_UNIT = re.compile(r"(\d[\d,]*)? ?(k|m|thousand|million)? ?(tokens?|units?|count)?")
_MULTIPLES = {None: 1, "k": 1000, "thousand": 1000, "m": 10**6, "million": 10**6}


def _read(sheet: Sheet) -> Bill:
    if "x_CostType" in sheet.columns:
        raise BillError("This is a statement that Spendweb exported. Import the provider's own export.")
    rows = [(provider, row) for row in sheet.rows if (provider := _provider(row))]
    found = sorted({provider for provider, _ in rows})
    if not found:
        raise BillError("This FOCUS file has no rows for Amazon Bedrock, Google Vertex AI or Azure AI models.")
    if len(found) > 1:
        raise BillError(f"This file mixes {' and '.join(map(providers.name, found))}. Import one file for each.")
    metered = MeteredBill(Bill(found[0], KIND))
    for provider, row in rows:
        require_usd(cells.name(row, "BillingCurrency"))
        meter = " ".join(cells.name(row, column) for column in _METER_COLUMNS)
        meter_class = token_class(meter)
        item = _item(row, meter, meter_class)
        metered.add(_day(row, provider), item, cells.amount(row, "BilledCost"), meter_class, _tokens(row, meter))
    return metered.finished()


CSV = cells.CsvKind(
    ("BilledCost", "ChargePeriodStart"),
    ("ServiceName", "BillingCurrency"),
    (
        *("ChargePeriodEnd", "BillingPeriodStart", "ChargeCategory", "PricingQuantity", "PricingUnit", "x_CostType"),
        *("ProviderName", "ServiceProviderName", "HostProviderName", "InvoiceIssuerName", "SubAccountName"),
        *_METER_COLUMNS,
        *_SERVICE_COLUMNS,
    ),
    _read,
)


def _provider(row: Row) -> str | None:
    def words(*columns: str) -> str:
        return " ".join(cells.name(row, column) for column in columns).lower()

    cloud = words("ProviderName", "ServiceProviderName", "HostProviderName", "InvoiceIssuerName", "ServiceName")
    service = words(*_SERVICE_COLUMNS)
    return next(
        (
            name
            for name, (clouds, services) in _CLOUDS.items()
            if re.search(clouds, cloud) and re.search(services, service)
        ),
        None,
    )


def _day(row: Row, provider: str) -> date:
    """Usage that is billed late goes on the first day of its billing period, so it replaces no earlier day."""
    zone, start = providers.zone(provider), cells.moment(row, "ChargePeriodStart")
    end = row.moment("ChargePeriodEnd", start.tzinfo or zone) or start + 2 * HALF_A_DAY
    # The middle of the period, because Google's days are Pacific while a daily export may start at midnight UTC.
    at = start + min((end - start) / 2, HALF_A_DAY)
    if row.text("BillingPeriodStart"):
        at = max(at, cells.moment(row, "BillingPeriodStart") + HALF_A_DAY)
    return at.astimezone(zone).date()


def _item(row: Row, meter: str, meter_class: str | None) -> Item:
    category = cells.name(row, "ChargeCategory").lower() or "usage"
    service, description = cells.name(row, "ServiceName"), cells.name(row, "ChargeDescription")
    workspace = cells.name(row, "SubAccountName")
    if category != "usage" or not meter_class or "storage" in meter.lower():
        return Item(_CATEGORIES.get(category, Category.OTHER), description=description or service, workspace=workspace)
    named_in = service if "claude" in service.lower() else cells.name(row, "x_SkuMeterName") or description
    model = _AFTER_MODEL.sub("", named_in.partition(" (")[0])
    return Item(model=model, workspace=workspace, tier="batch" if "batch" in meter.lower() else "")


def _tokens(row: Row, meter: str) -> Decimal | None:
    """None where the unit does not say how many tokens it stands for."""
    quantity, unit = row.decimal("PricingQuantity"), _UNIT.fullmatch(cells.name(row, "PricingUnit").lower())
    if quantity is None or not unit:
        return None
    if unit[1] or unit[2] or "token" in unit[0]:
        return quantity * int((unit[1] or "1").replace(",", "")) * _MULTIPLES[unit[2]]
    return quantity * 10**6 if "million" in meter.lower() else None
