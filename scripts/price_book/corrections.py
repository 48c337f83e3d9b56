"""What each kind of entry in corrections.toml does."""

from collections.abc import Iterator
from copy import deepcopy
from datetime import datetime
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from catalogue import ALWAYS, METERS, STANDARD, Bands, Model, Period, Service, instant, period_at

Book = dict[str, dict[str, Model]]
Entry = dict[str, Any]
# Ratios to the standard rate that the providers publish as a rule, and that so hold for earlier prices too.
PUBLISHED_RATIOS = {Decimal(ratio) for ratio in ("0.5", "1.8", "2")}


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def chosen(book: Book, entry: Entry, providers: list[str] | None = None) -> Iterator[tuple[str, Model]]:
    """An entry that no longer matches anything stops the build, so that somebody fixes or removes it."""
    for provider in providers or entry["providers"]:
        names = [
            name
            for name in book[provider]
            if matches(name, entry["models"]) and not matches(name, entry.get("except", []))
        ]
        if not names:
            raise SystemExit(f"Nothing in {provider} matches {entry}")
        yield from ((name, book[provider][name]) for name in names)


def rename(book: Book, entry: Entry) -> None:
    for old, new in entry["names"].items():
        model = book[entry["provider"]][new] = book[entry["provider"]].pop(old)
        model.aliases[old] = {}


def separate(book: Book, entry: Entry) -> None:
    models = book[entry["provider"]]
    for name in entry["names"]:
        (twin,) = (model for model in models.values() if name in model.aliases)
        models[name] = deepcopy(twin)
        spellings = {name, name.replace(".", "-")}
        models[name].aliases = {alias: twin.aliases.pop(alias) for alias in spellings & twin.aliases.keys()}


def prices(book: Book, entry: Entry) -> None:
    schedule: dict[datetime, Period] = {}
    for card in entry["cards"]:
        period = schedule.setdefault(instant(card.get("from")), Period({}))
        period.bands[card.get("above", 0)] = {meter: Decimal(card[meter]) for meter in METERS if meter in card}
        if "until" in card:
            schedule.setdefault(instant(card["until"]), Period({}))
    model = book.setdefault(entry["provider"], {}).setdefault(entry["model"], Model({}))
    model.schedules[STANDARD], model.source = schedule, entry["source"]
    model.aliases |= {name: {} for name in entry.get("aliases", ())}


def settle_variants(model: Model, published: datetime) -> None:
    """Lay partial rates over the standard ones. The first date of a variant is when it was checked, not a change."""
    standard = model.schedules[STANDARD]
    for service, variants in model.variants.items():
        first, *later = sorted(variants)
        schedule = model.schedules[service] = {}
        for start in sorted({*standard, *later}):
            dated = max((at for at in later if at <= start), default=first)
            checked = period_at(standard, published if dated == ALWAYS else dated).bands
            whole, current = _overlay(checked, variants[dated].bands), period_at(standard, start).bands
            ratios = {meter: whole[0][meter] / rate for meter, rate in checked[0].items() if rate}
            if current == checked:
                schedule[start] = Period(whole)
            elif ratios["input"] in PUBLISHED_RATIOS:
                schedule[start] = Period(_scaled(current, ratios))
            else:
                schedule[start] = Period({})
    model.variants = {}


def _overlay(standard: Bands, variant: Bands) -> Bands:
    """A band for which the variant publishes nothing has no rates: the short-prompt ones would be too low."""
    return {above: rates | variant[above] if above in variant else {} for above, rates in standard.items()}


def _scaled(bands: Bands, ratios: dict[str, Decimal]) -> Bands:
    return {
        above: {meter: rate * ratios.get(meter, 1) for meter, rate in rates.items()} for above, rates in bands.items()
    }


def _service(entry: Entry) -> Service:
    return entry.get("tier", ""), entry.get("speed", "")


def resell(book: Book, entry: Entry) -> None:
    for name, original in chosen(book, entry, [entry["maker"]]):
        model = deepcopy(original)
        model.schedules = {service: schedule for service, schedule in model.schedules.items() if not service[1]}
        model.source = entry["source"]
        book.setdefault(entry["provider"], {})[name] = model


def freeze(book: Book, entry: Entry) -> None:
    for _, model in chosen(book, entry):
        for service, schedule in model.schedules.items():
            model.schedules[service] = {start: p for start, p in schedule.items() if start < instant(entry["from"])}


def derive(book: Book, entry: Entry) -> None:
    ratios = {meter: Decimal(entry["factor"]) for meter in METERS if meter != "web_search"}
    for _, model in chosen(book, entry):
        base = model.schedules[entry.get("of", ""), ""]
        derived = {start: Period(_scaled(period.bands, ratios), entry["source"]) for start, period in base.items()}
        model.schedules.setdefault(_service(entry), derived)


def end(book: Book, entry: Entry) -> None:
    for _, model in chosen(book, entry):
        model.schedules[_service(entry)][instant(entry["until"])] = Period({})


def fill(book: Book, entry: Entry) -> None:
    since = instant(entry.get("from"))
    for _, model in chosen(book, entry):
        for schedule in model.schedules.values():
            schedule[since] = deepcopy(period_at(schedule, since))
            for rates in (r for start, p in schedule.items() if start >= since for r in p.bands.values() if r):
                if "usd" in entry:
                    rates[entry["meter"]] = Decimal(entry["usd"])
                else:
                    rates.setdefault(entry["meter"], rates["input"] * entry["times_input"])


def aliases(book: Book, entry: Entry) -> None:
    dates = {key: instant(entry[key]) for key in ("from", "until") if key in entry}
    for provider in entry["providers"]:
        for model, names in entry["names"].items():
            book[provider][model].aliases |= dict.fromkeys(names, dates)


def reorder(book: Book, entry: Entry) -> None:
    for name, model in chosen(book, entry):
        prefix, _, rest = name.partition("claude-")
        family, *numbers = rest.replace(".", "-").split("-")
        for version in {".".join(numbers), "-".join(numbers)}:
            for spelling in (f"{family}-{version}", f"{version}-{family}"):
                model.aliases.setdefault(f"{prefix}claude-{spelling}", {})


def spell(book: Book, entry: Entry) -> None:
    for name, model in chosen(book, entry):
        for known in entry.get("ids", {}).get(name, [name]):
            for template, geo in entry["as"].items():
                model.aliases[template.format(known)] = {"geo": geo} if geo else {}


def regions(book: Book, entry: Entry) -> None:
    for _, model in chosen(book, entry):
        model.regions |= {geo: {"factor": f, "source": entry["source"]} for geo, f in entry["factors"].items()}


def window(book: Book, entry: Entry) -> None:
    terms = {key: entry[key] for key in ("from", "weekdays", "hours", "holidays", "factor") if key in entry}
    for _, model in chosen(book, entry):
        model.windows.append(terms)
