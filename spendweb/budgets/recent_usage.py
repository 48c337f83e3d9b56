"""Budgets' usage for the budget check. Summing a whole group's usage on every check would take most of its time."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from spendweb.budgets.models import Budget, Meter
from spendweb.budgets.usage import BudgetUsage, read_usage
from spendweb.visibility import Viewer

REUSED_FOR = timedelta(seconds=15)
# A figure is reused only while far more is left than a group could use in that time.
FAR_FROM_LIMIT: dict[str, int] = {Meter.USD: 1000, Meter.TOKENS: 1_000_000_000}

_recent: dict[int, tuple[datetime, BudgetUsage]] = {}  # By budget, in this process.


def recent_usage(budgets: Sequence[Budget], user_id: int, system: Viewer, now: datetime) -> list[BudgetUsage]:
    """In the budgets' order. A person's own budgets are always read anew."""
    found = {budget.pk: usage for budget in budgets if (usage := _reusable(budget, now))}
    for usage in read_usage([budget for budget in budgets if budget.pk not in found], system, now, only_user=user_id):
        budget = usage.budget
        found[budget.pk] = usage
        if not usage.user_id and usage.least_left > FAR_FROM_LIMIT[budget.meter]:
            _recent[budget.pk] = now, usage
    return [found[budget.pk] for budget in budgets]


def _reusable(budget: Budget, now: datetime) -> BudgetUsage | None:
    read_at, usage = _recent.get(budget.pk, (now, None))
    if (
        usage
        and usage.budget.revision == budget.revision
        and read_at <= now < min(read_at + REUSED_FOR, usage.window.end)
    ):
        return replace(usage, budget=budget)
    return None
