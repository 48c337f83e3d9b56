"""Budgets as lists show them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime

from spendweb.accounts.models import User
from spendweb.budgets.models import Budget, Scope
from spendweb.budgets.status import BudgetStatus, statuses, visible_budgets
from spendweb.budgets.usage import State
from spendweb.visibility import Viewer


@dataclass
class BudgetRow:
    status: BudgetStatus
    whose: str = ""  # In a budget for each person.
    people_over: int = 0
    runs_out_on: date | None = None


def person_rows(budgets: Iterable[Budget], user: User, viewer: Viewer, now: datetime) -> list[BudgetRow]:
    rows = [BudgetRow(status) for status in statuses(budgets, user, viewer, now)]
    for row in rows:
        # The stored forecast rests on exact figures, of earlier periods too.
        if (viewer.sees_people or row.status.budget.user_id == user.pk) and row.status.state != State.OVER:
            row.runs_out_on = row.status.budget.runs_out_on
    shares = [row for row in rows if row.status.budget.scope == Scope.EACH_PERSON]
    people = User.objects.in_bulk({row.status.user_id for row in shares})
    for row in shares:
        if not viewer.sees_people:
            row.whose = "Your share"
        elif row.status.usage and row.status.usage.rows:
            row.whose = people[row.status.user_id].display_name
    return rows


def budget_rows(user: User, viewer: Viewer, now: datetime) -> list[BudgetRow]:
    """One row a budget. A budget for each person shows the most urgent person."""
    rows: dict[int, BudgetRow] = {}
    for row in person_rows(visible_budgets(user, viewer, now), user, viewer, now):
        rows.setdefault(row.status.budget.pk, row).people_over += row.status.state == State.OVER
    return list(rows.values())
