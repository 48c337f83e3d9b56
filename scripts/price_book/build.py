"""Writes pricing/book/shipped.json from genai-prices and corrections.toml. Run it in an environment of its own:

pip install -r scripts/price_book/requirements.txt && python scripts/price_book/build.py
"""

import json
import tomllib
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any

import corrections
import msgspec
from catalogue import ALWAYS, METERS, STANDARD, Model, instant, read_model
from corrections import Book, matches
from genai_prices.data import providers

HERE = Path(__file__).parent
SHIPPED = HERE.parents[1] / "pricing/book/shipped.json"
LIMITS = SHIPPED.with_name("prompt_limits.json")
CATALOGUE = f"genai-prices {version('genai-prices')}"
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def main() -> None:
    if CATALOGUE.replace(" ", "==") not in (HERE / "requirements.txt").read_text().split():
        raise SystemExit(f"{CATALOGUE} is not the version that requirements.txt pins.")
    plan = tomllib.loads((HERE / "corrections.toml").read_text(), parse_float=Decimal)
    book = imported(plan)
    apply(book, plan, "rename", "separate", "prices")
    for models in book.values():
        for model in models.values():
            corrections.settle_variants(model, instant(plan["published"]))
    apply(book, plan, "aliases", "reorder", "resell", "freeze", "derive", "end", "fill", "spell", "regions", "window")
    listings = {name: listing(models, plan["provider_regions"].get(name)) for name, models in sorted(book.items())}
    document = {"format": 1, "published": plan["published"], "credit": plan["credit"], "providers": listings}
    SHIPPED.write_text(readable(document) + "\n")
    LIMITS.write_text(json.dumps(prompt_limits(book), indent=0, sort_keys=True) + "\n")
    print(f"{sum(map(len, book.values()))} models of {len(book)} providers")


def imported(plan: dict[str, Any]) -> Book:
    book: Book = {}
    for entry in plan["import"]:
        (catalogue,) = (provider for provider in providers if provider.id == entry["id"])
        for info in catalogue.models:
            name = info.id.lower()
            wanted = matches(name, entry.get("models", ["*"]))
            if wanted and not matches(name, plan["skip"] + entry.get("except", [])) and (model := read_model(info)):
                model.aliases = {alias: {} for alias in model.aliases if not matches(alias, plan["moving_names"])}
                book.setdefault(entry.get("as", entry["id"]), {})[name.removeprefix(entry.get("strip", ""))] = model
    return book


def apply(book: Book, plan: dict[str, Any], *steps: str) -> None:
    for step in steps:
        for entry in plan[step]:
            getattr(corrections, step)(book, entry)


def prompt_limits(book: Book) -> dict[str, int]:
    """By model, its largest context window at any provider. A long-prompt price beyond that shows it to be stale."""
    limits: dict[str, int] = {}
    for models in book.values():
        for name, model in models.items():
            longest_band = max(max(period.bands, default=0) for period in model.schedules[STANDARD].values())
            if model.context_window > longest_band:
                limits[name] = max(limits.get(name, 0), model.context_window)
    return limits


def listing(models: dict[str, Model], regions: dict[str, Any] | None) -> dict[str, Any]:
    taken, entries = set(models), {}
    for name, model in sorted(models.items()):
        aliases = [
            {"name": alias} | terms if terms else alias
            for alias, terms in sorted(model.aliases.items())
            if alias not in taken or "from" in terms
        ]
        taken.update(model.aliases)
        entry = {
            "source": model.source,
            "cards": list(cards(model)),
            "aliases": aliases,
            "regions": [{"geo": geo} | terms for geo, terms in model.regions.items()],
            "windows": model.windows,
        }
        entries[name] = {key: value for key, value in entry.items() if value}
    if not regions:
        return {"source": CATALOGUE, "models": entries}
    defaults = [{"geo": geo, "factor": f, "source": regions["source"]} for geo, f in regions["factors"].items()]
    return {"source": CATALOGUE, "regions": defaults, "models": entries}


def cards(model: Model) -> Iterator[dict[str, Any]]:
    """A card has an end only where no card follows it, so that it continues if a later one is removed."""
    for (tier, speed), schedule in sorted(model.schedules.items()):
        for above in sorted({above for period in schedule.values() for above in period.bands}):
            written: list[dict[str, Any]] = []
            previous = None
            for start, period in sorted(schedule.items()):
                rates = period.bands.get(above)
                if rates is None and previous is not None:
                    written[-1]["until"] = start
                elif rates is not None and rates != previous:
                    key = {"tier": tier, "speed": speed, "above": above, "from": start != ALWAYS and start}
                    written.append(
                        {name: value for name, value in key.items() if value}
                        | {meter: rounded(rates[meter]) for meter in METERS if meter in rates}
                        | ({"source": period.source} if period.source else {})
                    )
                previous = rates
            yield from written


def rounded(rate: Decimal) -> Decimal:
    """To the places that a card holds."""
    return Decimal(f"{round(rate, 10).normalize():f}")


def readable(value: Any, depth: int = 0) -> str:
    """JSON with a card on each line, so that a change of price is a change of one line."""
    indent = "\n" + " " * (depth + 1)
    if isinstance(value, dict) and (depth < 4 or len(value) > 1 or len(value["cards"]) > 1):
        return "{" + ",".join(f"{indent}{line(key)}: {readable(item, depth + 1)}" for key, item in value.items()) + "}"
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return "[" + ",".join(indent + line(item) for item in value) + "]"
    return line(value)


def line(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{line(key)}: {line(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(line, value)) + "]"
    if isinstance(value, datetime):
        value = f"{value:%Y-%m-%dT%H:%MZ}".removesuffix("T00:00Z")
    return _ENCODER.encode(value).decode()


if __name__ == "__main__":
    main()
