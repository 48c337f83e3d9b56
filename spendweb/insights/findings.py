"""What the usage of a range suggests doing, ranked by amount. Findings overlap, so their amounts do not add up."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from pricing.book.load import current_book
from spendweb.insights import advice, other_rates
from spendweb.insights.models import Kind
from spendweb.insights.other_rates import FlatError, FlatRate, OnModel
from spendweb.insights.stored import over
from spendweb.reports.columns import COLUMNS
from spendweb.reports.dimensions import Dimension
from spendweb.reports.figures import Figures, total
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.reports.spec import Table
from spendweb.visibility import TooFewPeople, Viewer

METERED = ["measured", "estimated"]
BILLED = [*METERED, "subscription"]
SMALLEST_USD, FEWEST_TOKENS = Decimal("0.01"), 10_000
SMALLEST_FLAT_ERROR = Decimal("0.05")
MODELS_COMPARED = 6
LIFETIMES = (Kind.LONGER_CACHE, Kind.SHORTER_CACHE)

_OF_KINDS = "SELECT * FROM insights_measure WHERE kind = ANY(%(kinds)s)"
_KIND = Dimension("kind", "Finding", "u.kind")
SAVINGS = Table(_OF_KINDS, {"kinds": [kind.value for kind in advice.SAVINGS]}, (_KIND,))
USAGE = Table(
    _OF_KINDS,
    {"kinds": [Kind.USAGE.value, Kind.CACHE_SAVING.value]},
    (_KIND, Dimension("priced", "Priced", "(u.card_id IS NOT NULL)"), Dimension("above", "Above", "u.above_tokens")),
)


@dataclass(frozen=True)
class Finding:
    key: str
    words: advice.Words
    amount: Figures  # Dollars where it was paid per use, and otherwise tokens.
    by_model: list[Row] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # The cost types that the amount covers.


def savings(query: ReportQuery, viewer: Viewer, *, by_model: bool = False) -> list[Finding]:
    """Largest first. While people are hidden, what would rest on too few of them is left out."""
    rows: list[Row] = []
    with suppress(TooFewPeople):
        rows = run_report(over(SAVINGS, query, "kind", "column", *["model"] * by_model), viewer, labels=False).rows
    found = []
    for kind in advice.SAVINGS:
        columns = _gaining_columns(kind, _select(rows, kind))
        gaining = _select(rows, kind, column=columns)
        if _matters(amount := _total(gaining)):
            words = advice.saving(kind, amount, _total(_select(rows, Kind.LONGER_CACHE)) if kind is Kind.IDLE else None)
            found.append(Finding(kind.value, words, amount, _sum_by(gaining, "model") if by_model else [], columns))
    return _ranked(found)


def largest_sessions(finding: Finding, query: ReportQuery, viewer: Viewer, most: int) -> list[Row]:
    """Among the viewer's own, where they may not see everyone's."""
    own = {} if viewer.sees_in_full(viewer.restrict(query.filters)) else {"user": [viewer.user_id]}
    columns = [column for column in finding.columns if column in query.filters.get("column", [column])]
    query = over(SAVINGS, query, "session", kind=[finding.key], column=columns, **own)
    return run_report(replace(query, limit=most), viewer, labels=False).rows


def _gaining_columns(kind: Kind, rows: list[Row]) -> list[str]:
    """A change that loses money is no saving. Usage that is not charged goes by its value at list prices."""

    def gains(columns: list[str]) -> bool:
        net = _total(_select(rows, kind, column=columns))
        usd = net.spend_usd + net.subscription_list_value_usd + net.if_metered_usd
        return usd > 0 or (not usd and kind not in LIFETIMES)

    # Which lifetime is cheaper depends on the rates and the billing, and unpriced usage lacks one of them.
    groups = [METERED, ["subscription"], *([] if kind in LIFETIMES else [["unpriced"]])]
    return [column for alike in groups if gains(alike) for column in alike]


class Comparisons:
    """The same usage at other rates.

    These cover nearly the same usage as a report, and the difference could be one person's. So there are none about
    hidden people.
    """

    def __init__(
        self, query: ReportQuery, viewer: Viewer, now: datetime, other_model: str = "", rate: FlatRate | None = None
    ) -> None:
        self._query, self._viewer, self._other_model, self._flat_rate = query, viewer, other_model, rate
        self._last_instant = min(now, query.end - timedelta(seconds=1))
        self._book = current_book()
        self.is_withheld = not viewer.sees_in_full(viewer.restrict(query.filters))
        self._rows = [] if self.is_withheld else self._read("kind", "provider", "model", "column", "priced")

    @cached_property
    def findings(self) -> list[Finding]:
        return _ranked([*self._cache(), *self._cheapest_model(), *self._flat()])

    @cached_property
    def as_run(self) -> Figures | None:
        """The usage that can be compared, at the price list's rates."""
        rows = self._priced(Kind.USAGE, BILLED)
        return _total(rows) if rows else None

    @cached_property
    def other_models(self) -> list[OnModel]:
        """The one that was asked for, and then the most used."""
        if not self.as_run:
            return []
        used = sorted(_sum_by(self._priced(Kind.USAGE, BILLED), "provider", "model"), key=lambda r: -r.figures.tokens)
        providers = {self._other_model: ""} if self._other_model else {}
        for row in used[:MODELS_COMPARED]:
            providers.setdefault(row.group["model"], row.group["provider"])
        days = self._read("day", "column", "above", kind=[Kind.USAGE.value], priced=[True])
        days = [row for row in days if row.group["column"] in BILLED]

        def at_rates_of(model: str, provider: str) -> OnModel:
            found = other_rates.on_model(self._book, provider, model, days, self._query.zone)
            # A gateway whose alias is priced as another provider's model has no price under that model's name.
            return found if found.figures or not provider else at_rates_of(model, "")

        return [at_rates_of(model, provider) for model, provider in providers.items()]

    @cached_property
    def flat(self) -> FlatError | None:
        """By default the rate is that of the model with the most spend."""
        usage, at = self._priced(Kind.USAGE, METERED), self._last_instant
        models = (row.group for row in _sum_by(usage, "provider", "model"))
        rates = (other_rates.list_rate(self._book, each["provider"], each["model"], at) for each in models)
        if not (rate := self._flat_rate or next(filter(None, rates), None)):
            return None
        return other_rates.flat_error(rate, usage, _total(self._priced(Kind.CACHE_SAVING, METERED)).spend_usd, at)

    def _cache(self) -> Iterator[Finding]:
        rows, usage = _select(self._rows, Kind.CACHE_SAVING), _total(_select(self._rows, Kind.USAGE))
        if usage.prompt_tokens and _matters(amount := _total(rows)):
            words = advice.cache(usage, amount)
            yield Finding(Kind.CACHE_SAVING.value, words, amount, _sum_by(rows, "model"), list(COLUMNS))

    def _cheapest_model(self) -> Iterator[Finding]:
        priced = [(other.model, other.figures) for other in self.other_models if other.figures]
        if self.as_run and priced:
            model, figures = min(priced, key=lambda pair: pair[1].spend_usd)
            if self.as_run.spend_usd - figures.spend_usd >= SMALLEST_USD:
                words = advice.other_model(model, self.as_run, figures)
                yield Finding("other_model", words, other_rates.dollars_between(self.as_run, figures))

    def _flat(self) -> Iterator[Finding]:
        error = self.flat
        if error and abs(error.factor - 1) >= SMALLEST_FLAT_ERROR and abs(error.amount.spend_usd) >= SMALLEST_USD:
            yield Finding("flat_rate", advice.flat_rate(error), error.amount)

    def _read(self, *group_by: str, **filters: list[Any]) -> list[Row]:
        return run_report(over(USAGE, self._query, *group_by, **filters), self._viewer, labels=False).rows

    def _priced(self, kind: Kind, columns: list[str]) -> list[Row]:
        return _select(self._rows, kind, column=columns, priced=[True])


def _select(rows: list[Row], kind: Kind, **filters: list[Any]) -> list[Row]:
    of_kind = (row for row in rows if row.group["kind"] == kind)
    return [row for row in of_kind if all(row.group[name] in values for name, values in filters.items())]


def _total(rows: list[Row]) -> Figures:
    return total(row.figures for row in rows)


def _sum_by(rows: list[Row], *names: str) -> list[Row]:
    sums: dict[tuple[Any, ...], Figures] = {}
    for row in rows:
        key = tuple(row.group[name] for name in names)
        sums[key] = sums.get(key, Figures()) + row.figures
    summed = [Row(dict(zip(names, key, strict=True)), figures) for key, figures in sums.items()]
    return sorted(summed, key=lambda row: (row.is_pooled, -row.figures.spend_usd, -row.figures.tokens))


def _matters(amount: Figures) -> bool:
    return abs(amount.spend_usd) >= SMALLEST_USD or _unbilled(amount) >= FEWEST_TOKENS


def _ranked(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: (-abs(each.amount.spend_usd), -_unbilled(each.amount)))


def _unbilled(amount: Figures) -> int:
    return amount.subscription_tokens + amount.unpriced_tokens
