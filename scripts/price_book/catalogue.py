"""Reads genai-prices into dated schedules. Its match rules give exact names only; no prefix or pattern is kept."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from genai_prices import types

ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)
METERS = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_long": "cache_write_1h_mtok",
    "output": "output_mtok",
    "web_search": "web_searches_kcount",
}
Rates = dict[str, Decimal]
Bands = dict[int, Rates]  # By the prompt length that each is above. Empty where nothing is on sale.
Service = tuple[str, str]  # Tier and speed.
STANDARD: Service = ("", "")


@dataclass
class Period:
    bands: Bands
    source: str = ""


Schedule = dict[datetime, Period]  # By its start.


@dataclass
class Model:
    schedules: dict[Service, Schedule]
    variants: dict[Service, Schedule] = field(default_factory=dict)  # Partial rates, not yet laid over the standard.
    aliases: dict[str, dict[str, Any]] = field(default_factory=dict)
    regions: dict[str, dict[str, Any]] = field(default_factory=dict)
    windows: list[dict[str, Any]] = field(default_factory=list)
    context_window: int = 0  # Unknown if 0.
    source: str = ""


def instant(when: date | None) -> datetime:
    if when is None:
        return ALWAYS
    return when if isinstance(when, datetime) else datetime.combine(when, time(), UTC)


def period_at(schedule: Schedule, at: datetime) -> Period:
    start = max((start for start in schedule if start <= at), default=None)
    return schedule[start] if start else Period({})


def read_model(info: types.ModelInfo) -> Model | None:
    """None for a model without token prices. Prices by time of day are left to the corrections."""
    prices = info.prices if isinstance(info.prices, list) else [types.ConditionalPrice(prices=info.prices)]
    standard = {
        _start(price.constraint): Period(_bands(price.prices))
        for price in prices
        if not isinstance(price.constraint, types.TimeOfDateConstraint)
    }
    if info.id.endswith(":free"):
        standard = {ALWAYS: Period({0: {meter: Decimal(0) for meter in METERS if meter != "web_search"}})}
    if not all("input" in period.bands[0] for period in standard.values()):
        return None
    model = Model({STANDARD: standard}, aliases={name: {} for name in _exact_names(info.match)})
    model.context_window = info.context_window or 0
    for variant in info.price_variants or ():
        if (service := _service(variant.when)) and (bands := _bands(variant.prices))[0]:
            model.variants.setdefault(service, {})[_start(variant.constraint)] = Period(bands)
    return model


def _start(constraint: Any) -> datetime:
    return instant(constraint.start_date if constraint else None)


def _service(when: dict[str, str]) -> Service | None:
    match when:
        case {"service_tier": "fast" | "priority"}:
            return "priority", ""
        case {"service_tier": "ultrafast" as speed} | {"speed": speed}:
            return "", speed
        case {"service_tier": "flex" as tier} | {"processing": tier}:
            return tier, ""
    return None


def _bands(price: types.ModelPrice) -> Bands:
    steps: dict[str, dict[int, Decimal]] = {}
    for meter, name in METERS.items():
        rate = vars(price).get(name)
        if isinstance(rate, types.TieredPrices):
            steps[meter] = {0: rate.base} | {tier.start: tier.price for tier in rate.tiers}
        elif rate is not None:
            steps[meter] = {0: rate}
    return {
        above: {meter: rates[max(start for start in rates if start <= above)] for meter, rates in steps.items()}
        for above in sorted({0}.union(*steps.values()))
    }


def _exact_names(rule: Any) -> Iterator[str]:
    """The text of a prefix rule is itself a name that the rule matches, unless it is plainly half of one."""
    (value,) = vars(rule).values()
    if isinstance(rule, types.ClauseOr):
        for clause in value:
            yield from _exact_names(clause)
    elif isinstance(value, str) and not isinstance(rule, types.ClauseRegex):
        is_half = not value[-1].isalnum() or value.startswith("/") or value.endswith((".0-flash-0", "-2025"))
        if not is_half and not value.endswith(":beta"):
            yield value.lower()
