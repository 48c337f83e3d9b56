"""What budgets have used, read from the ledger. `status.py` decides who is shown it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from itertools import product
from typing import Any

from django.db.models import QuerySet

from ingest.records import TOKEN_CLASSES
from spendweb.budgets.models import Budget, Meter, Scope
from spendweb.budgets.windows import Window, window_at
from spendweb.reports.figures import Figures, total
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.visibility import Viewer

WARNING_PERCENT = 80  # For a budget that has no threshold below its limit.
# The sums that decide a budget's use and state.
DECIDING = (*TOKEN_CLASSES, "measured_usd", "estimated_usd", "unpriced_tokens", "uncounted_requests", "if_metered_usd")


class State(StrEnum):
    """From the most urgent down."""

    OVER = "over"
    WARNING = "warning"
    INCOMPLETE = "incomplete"
    OK = "ok"


@dataclass(frozen=True)
class BudgetUsage:
    budget: Budget
    window: Window
    figures: Figures
    user_id: int | None = None  # Whose usage it is, unless it is a group's.
    rows: Sequence[Row] = field(default=(), repr=False)  # What it is the sum of, by user.
    # Colleagues on a plan add no dollars, so they do not hide the one who does.
    adders: frozenset[int] = frozenset()  # The users who add to `used`, or else all who have usage.
    payers: frozenset[int] = frozenset()  # The users who add dollars.

    @property
    def used(self) -> Decimal:
        return counted(self.budget, self.figures)

    @property
    def share(self) -> Decimal:
        return self.used / self.budget.limit

    @property
    def least_left(self) -> Decimal:
        """What is left if all usage of unknown billing is pay per use."""
        return self.budget.limit - self.used - (self.figures.if_metered_usd if self.budget.meter == Meter.USD else 0)

    def has_reached(self, percent: Decimal | int) -> bool:
        return self.used * 100 >= self.budget.limit * percent

    @property
    def uncovered_tokens(self) -> int:
        """Tokens that may have cost money and are not in `used`. A token budget covers every cost type."""
        return self.figures.unpriced_tokens if self.budget.meter == Meter.USD else 0

    @property
    def is_unknown(self) -> bool:
        """Whether all that it may have used is unknown, which must not be shown as zero."""
        return not self.used and self.state == State.INCOMPLETE

    @property
    def state(self) -> State:
        if self.has_reached(100):
            return State.OVER
        if self.has_reached(min((level for level in self.budget.thresholds if level < 100), default=WARNING_PERCENT)):
            return State.WARNING
        return State.INCOMPLETE if self.uncovered_tokens or self.figures.uncounted_requests else State.OK

    def unknown_billing_usd(self, user_id: int | None) -> Decimal:
        """What this person's usage of unknown billing would add if it is pay per use."""
        own = (row.figures.if_metered_usd for row in self.rows if row.group.get("user") == user_id)
        return sum(own, Decimal(0)) if self.budget.meter == Meter.USD else Decimal(0)


def counted(budget: Budget, figures: Figures) -> Decimal:
    if budget.meter == Meter.TOKENS:
        return Decimal(figures.tokens - (figures.cache_read if budget.without_cache_reads else 0))
    return figures.measured_usd if budget.measured_only else figures.spend_usd


def all_budgets() -> QuerySet[Budget]:
    return Budget.objects.select_related("team", "project", "user")


def filters_of(budget: Budget, user_id: int | None = None) -> dict[str, list[Any]]:
    """What the budget covers, as a report's filters. `user_id` picks one person of a budget for each person."""
    whose = user_id if budget.scope == Scope.EACH_PERSON else budget.user_id
    scope = {"project": budget.project_id, "team": budget.team_id, "user": whose}
    return budget.filters | {name: [pk] for name, pk in scope.items() if pk}


def read_usage(
    budgets: Iterable[Budget], system: Viewer, now: datetime, *, only_user: int | None = None, in_full: bool = False
) -> list[BudgetUsage]:
    """A budget for each person gives the usage of `only_user`, or else of every person who has some.

    Unless `in_full`, the figures hold only the sums in DECIDING.
    """
    found = []
    for period, sharing in by_period(budgets).items():
        window = window_at(period, now, system.zone)
        query = ReportQuery(window.start, window.end, system.zone, ("user",), only=() if in_full else DECIDING)
        for budget, user_id, rows in rows_by_budget(sharing, query, system, only_user):
            adders = _users(row for row in rows if counted(budget, row.figures)) or _users(rows)
            payers = _users(row for row in rows if row.figures.spend_usd)
            found.append(BudgetUsage(budget, window, total(row.figures for row in rows), user_id, rows, adders, payers))
    return found


def _users(rows: Iterable[Row]) -> frozenset[int]:
    return frozenset(row.group["user"] for row in rows)


def by_period(budgets: Iterable[Budget]) -> dict[str, list[Budget]]:
    groups = defaultdict(list)
    for budget in budgets:
        groups[budget.period].append(budget)
    return groups


def rows_by_budget(
    budgets: Iterable[Budget], query: ReportQuery, viewer: Viewer, only_user: int | None = None
) -> Iterator[tuple[Budget, int | None, list[Row]]]:
    """The query's rows for each budget, or for each person of one. Budgets that filter alike share one report."""
    alike = defaultdict(list)
    for budget in budgets:
        alike[frozenset(budget.filters)].append(budget)
    for sharing in alike.values():
        scopes = [filters_of(budget, only_user) for budget in sharing]
        rows = _shared_rows(scopes, query, viewer)
        indexes = {names: _index(rows, names) for names in {tuple(scope) for scope in scopes}}
        for budget, scope in zip(sharing, scopes, strict=True):
            own = [row for values in product(*scope.values()) for row in indexes[tuple(scope)].get(values, ())]
            if budget.scope == Scope.EACH_PERSON and not only_user:
                people = _index(own, ("user",)).items()
                yield from ((budget, pk, theirs) for (pk,), theirs in people if pk not in viewer.headcount.bots)
            else:
                yield budget, scope.get("user", [None])[0], own


def _shared_rows(scopes: list[dict[str, list[Any]]], query: ReportQuery, viewer: Viewer) -> list[Row]:
    names = sorted({name for scope in scopes for name in scope})
    common = (name for name in names if all(name in scope for scope in scopes))
    filters = {name: list({value for scope in scopes for value in scope[name]}) for name in common}
    group_by = tuple(dict.fromkeys((*query.group_by, *names)))
    shared = ReportQuery(query.start, query.end, query.zone, group_by, {**filters, **query.filters}, only=query.only)
    return run_report(shared, viewer, labels=False).rows


def _index(rows: list[Row], names: tuple[str, ...]) -> dict[tuple[Any, ...], list[Row]]:
    index = defaultdict(list)
    for row in rows:
        index[tuple([row.group[name] for name in names])].append(row)
    return index
