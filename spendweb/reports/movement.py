"""Why spend moved between two periods. docs/review.md has the method."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

from ingest.records import TOKEN_CLASSES
from pricing.book.models import Card
from spendweb.reports import wording
from spendweb.reports.figures import Figures, total
from spendweb.reports.spec import Report, Row

GROUPING = ("model", "card", "column")  # How the reports given to `split` are grouped.
HIDDEN_GROUPING = ("column",)  # While people are hidden, a report does not say which prices applied.
PROMPT = tuple(name for name in TOKEN_CLASSES if name != "output")
MODELS_WEIGHED = 10  # Of those that gained most, and of those that lost most.


class Cause(NamedTuple):
    name: str
    usd: Decimal  # In whole cents, so that the causes add up to the change as it is shown.
    facts: str


@dataclass
class _Use:
    """One model's tokens in one period, and what a token of each class cost or would have cost."""

    tokens: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    rates: dict[str, Fraction] = field(default_factory=dict)

    def count(self, classes: Sequence[str]) -> int:
        return sum(self.tokens[name] for name in classes)

    def cost(self, tokens: dict[str, Any], classes: Sequence[str]) -> Fraction:
        return Fraction(sum(tokens[name] * self.rates[name] for name in classes))


def split(before: Report, after: Report) -> list[Cause]:
    priced = [[row for row in report.rows if row.figures.priced_tokens] for report in (before, after)]
    then, now = (total(row.figures for row in rows) for rows in priced)
    change = Fraction(after.totals.spend_usd) - Fraction(before.totals.spend_usd)
    volume = f"Pay-per-use prompt tokens: {wording.change(now.prompt_tokens, then.prompt_tokens)}"
    volume += f", output: {wording.change(now.output, then.output)}" if now.output or then.output else ""
    if after.is_from_cells:
        usd = Fraction(then.spend_usd) * Fraction(now.tokens - then.tokens, then.tokens or 1)
        causes = [
            ("Volume", usd, f"Priced tokens: {wording.change(now.tokens, then.tokens)}"),
            ("Cost per token", change - usd, "Models, cache use and prices together"),
        ]
    else:
        old, new = _by_model(*priced)
        # Prompt and output are two volumes, or a change in the length of replies would pass for a change in caching.
        steps = [sum(pair) for pair in zip(_steps(old, new, PROMPT), _steps(old, new, ("output",)), strict=True)]
        price = change - sum(steps)
        causes = [
            ("Volume", Fraction(steps[0]), volume),
            ("Model mix", Fraction(steps[1]), _model_facts(old, new, then, rises=steps[1] > 0)),
            ("Cache use", Fraction(steps[2]), _cache_facts(then, now, rises=steps[2] > 0)),
            ("Price", price, f"{'Higher' if price > 0 else 'Lower'} rates, tiers or fees"),
        ]
    cents = [round(usd * 100) * wording.CENT for _, usd, _ in causes]
    shown = [report.totals.spend_usd.quantize(wording.CENT, ROUND_HALF_UP) for report in (before, after)]
    cents[max(range(len(causes)), key=lambda place: abs(causes[place][1]))] += shown[1] - shown[0] - sum(cents)
    return [
        Cause(name, usd, facts if usd else "No effect") for (name, _, facts), usd in zip(causes, cents, strict=True)
    ]


def _steps(old: dict[str, _Use], new: dict[str, _Use], classes: Sequence[str]) -> tuple[Fraction, Fraction, Fraction]:
    """The effects of volume, model mix and cache use. A new model has its own rates, and the others their old ones."""
    priced_as = new | old
    old_count, new_count = (sum(use.count(classes) for use in uses.values()) for uses in (old, new))
    at_old_rates = Fraction(sum(priced_as[model].cost(use.tokens, classes) for model, use in new.items()))
    if not old_count:
        return at_old_rates, Fraction(0), Fraction(0)
    growth = Fraction(new_count, old_count)
    old_usd = Fraction(sum(use.cost(use.tokens, classes) for use in old.values()))
    # Every model is compared at the earlier period's cache use, so a more expensive model never counts as a saving.
    shares = {name: Fraction(sum(use.tokens[name] for use in old.values()), old_count) for name in classes}
    old_mix, new_mix = (
        Fraction(sum(use.count(classes) * priced_as[model].cost(shares, classes) for model, use in uses.items()))
        for uses in (old, new)
    )
    mix = new_mix - growth * old_mix
    return (growth - 1) * old_usd, mix, at_old_rates - growth * old_usd - mix


def _model_facts(old: dict[str, _Use], new: dict[str, _Use], then: Figures, *, rises: bool) -> str:
    """Weigh each pair by the share of tokens that can have gone from one to the other, times the gap in their costs."""
    usual = {name: getattr(then, name) for name in TOKEN_CLASSES}
    costs = {model: use.cost(usual, TOKEN_CLASSES) for model, use in (new | old).items() if model}
    gains: dict[str, Fraction] = defaultdict(Fraction)
    for sign, uses in ((-1, old), (1, new)):
        count = sum(use.count(TOKEN_CLASSES) for use in uses.values())
        for model, use in uses.items():
            gains[model] += Fraction(sign * use.count(TOKEN_CLASSES), count)
    ranked = sorted(costs, key=lambda model: (gains[model], model))
    effects = {
        (loser, gainer): min(-gains[loser], gains[gainer]) * (costs[gainer] - costs[loser]) * (1 if rises else -1)
        for loser, gainer in product(ranked[:MODELS_WEIGHED], ranked[-MODELS_WEIGHED:])
        if gains[loser] < 0 < gains[gainer]
    }
    shift = f"A shift to {'more expensive' if rises else 'cheaper'} models"
    pair = max((pair for pair in effects if effects[pair] > 0), key=effects.__getitem__, default=None)
    return f"{shift}, mostly from {pair[0]} to {pair[1]}" if pair else shift


def _cache_facts(then: Figures, now: Figures, *, rises: bool) -> str:
    def shares(*classes: str) -> tuple[Fraction, str]:
        a, b = (Fraction(sum(getattr(each, n) for n in classes), each.prompt_tokens or 1) for each in (then, now))
        old, new = wording.percent(float(a)), wording.percent(float(b))
        if old == new:
            old, new = (f"{float(share):.1%}" for share in (a, b))
        trend = f"stayed at {new}" if old == new else f"{'rose' if b > a else 'fell'} from {old} to {new}"
        return b - a if old != new else Fraction(0), f"{trend} of the prompt"

    (reads, of_reads), (writes, of_writes) = shares("cache_read"), shares("cache_write", "cache_write_long")
    if reads and (reads < 0) == rises:
        return f"Cache reads {of_reads}"
    if writes and (writes > 0) == rises:
        return f"Cache writes {of_writes}"
    return f"The cache saved {'less' if rises else 'more'} because of which models used it. Reads {of_reads}"


def _by_model(*periods: list[Row]) -> list[dict[str, _Use]]:
    card_ids = {row.group["card"] for rows in periods for row in rows}
    cards = {card["id"]: card for card in Card.objects.filter(pk__in=card_ids).values("id", *TOKEN_CLASSES)}
    found = []
    for rows in periods:
        by_model = defaultdict(list)
        for row in rows:
            by_model[row.group["model"]].append((row.figures, _rates(row.figures, cards.get(row.group["card"], {}))))
        found.append({model: _use(own) for model, own in by_model.items()})
    return found


def _rates(figures: Figures, card: dict[str, Any]) -> dict[str, Fraction]:
    """Rates in the proportions of the price's own, or else all equal, that give the row's dollars."""
    rates = {name: Fraction(card.get("input") or 0 if card.get(name) is None else card[name]) for name in TOKEN_CLASSES}
    if not (listed := sum(getattr(figures, name) * rate for name, rate in rates.items())):
        return dict.fromkeys(TOKEN_CLASSES, Fraction(figures.spend_usd) / figures.tokens)
    return {name: rate * Fraction(figures.spend_usd) / listed for name, rate in rates.items()}


def _use(rows: Iterable[tuple[Figures, dict[str, Fraction]]]) -> _Use:
    use, (figures, rates) = _Use(), zip(*rows, strict=True)
    for name in TOKEN_CLASSES:
        counts = [getattr(each, name) for each in figures]
        weights = counts if any(counts) else [each.tokens for each in figures]
        use.tokens[name] = sum(counts)
        use.rates[name] = sum(weight * own[name] for weight, own in zip(weights, rates, strict=True)) / sum(weights)
    return use
