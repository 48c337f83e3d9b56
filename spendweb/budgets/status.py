"""A budget as one viewer may know it. Every page and reply that shows a budget's use takes it from here."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from django.db.models import QuerySet

from spendweb.accounts.models import User
from spendweb.budgets.coverage import covering
from spendweb.budgets.models import Budget
from spendweb.budgets.overrides import RunningOverrides
from spendweb.budgets.usage import BudgetUsage, State, all_budgets, by_period, counted, read_usage, rows_by_budget
from spendweb.budgets.windows import window_at
from spendweb.reports.dimensions import Privacy, dimension
from spendweb.reports.figures import total
from spendweb.reports.query import ReportQuery
from spendweb.visibility import TooFewPeople, Viewer

PERSONAL = "People are hidden here, so only the person concerned sees this figure."
GROUP = "People are hidden here, so this figure is not shown."
ONE_OTHER = "The figure is not shown, because it would reveal one other person’s usage."
OUTSIDER = "The figure is shown only to those who have usage in this budget."


@dataclass(frozen=True)
class BudgetStatus:
    budget: Budget
    state: State | None
    usage: BudgetUsage | None
    withheld: str = ""  # Why there is no usage to show.
    user_id: int | None = None
    override_until: datetime | None = None
    is_from_cells: bool = False  # People are hidden, so the figure may differ from the one that the budget goes by.

    @property
    def is_over_by_unknown_billing(self) -> bool:
        usage = self.usage
        if not (usage and self.user_id and self.budget.enforce) or self.state == State.OVER:
            return False
        return usage.used + usage.unknown_billing_usd(self.user_id) >= self.budget.limit


def visible_budgets(user: User, viewer: Viewer, now: datetime) -> QuerySet[Budget]:
    """Members know only of the budgets that cover them."""
    return all_budgets() if viewer.reads_everything else all_budgets().filter(pk__in=_covering_ids(user, viewer, now))


def statuses(budgets: Iterable[Budget], user: User, viewer: Viewer, now: datetime) -> list[BudgetStatus]:
    """The most urgent first. A budget for each person has one for each person whom the viewer sees, or their own."""
    budgets, system = list(budgets), Viewer.system()
    only_user, in_full = None if viewer.sees_people else user.pk, len(budgets) == 1
    usages = read_usage(budgets, system, now, only_user=only_user, in_full=in_full)
    used = {usage.budget.pk for usage in usages}
    usages += read_usage([budget for budget in budgets if budget.pk not in used], system, now, only_user=user.pk)
    overrides = RunningOverrides(budgets, now)
    covered = set() if viewer.sees_people else _covering_ids(user, viewer, now)  # It matters only for withheld figures.
    found = [status_of(usage, usages, viewer, overrides, is_covered=usage.budget.pk in covered) for usage in usages]
    if viewer.reads_everything:
        shown = _from_cells([status.budget for status in found if status.withheld == GROUP], viewer, now)
        for index, status in enumerate(found):
            if usage := shown.get(status.budget.pk):
                found[index] = replace(status, usage=usage, withheld="", is_from_cells=True)
    return sorted(found, key=_urgency)


def status_of(
    usage: BudgetUsage, beside: list[BudgetUsage], viewer: Viewer, overrides: RunningOverrides, *, is_covered: bool
) -> BudgetStatus:
    """`beside` are all the budgets that the viewer is shown with it."""
    budget, withheld = usage.budget, _why_withheld(usage, beside, viewer)
    # Whoever a budget covers may know its state, because the budget check would tell them.
    has_state = not withheld or (withheld != PERSONAL and (is_covered or viewer.may_show_total(usage.adders)))
    until = overrides.until(budget, usage.user_id or viewer.user_id)
    state, shown = usage.state if has_state else None, None if withheld else usage
    return BudgetStatus(budget, state, shown, withheld, usage.user_id, until)


def _why_withheld(usage: BudgetUsage, beside: list[BudgetUsage], viewer: Viewer) -> str:
    budget = usage.budget
    if usage.user_id:
        return "" if viewer.sees_in_full({"user": [usage.user_id]}) else PERSONAL
    if viewer.sees_people:
        return ""
    if viewer.hides_people:
        return GROUP
    if (budget.project_id or budget.filters) and all(row.group["user"] != viewer.user_id for row in usage.rows):
        return OUTSIDER
    groups = [usage.adders, usage.payers, *(_differing_users(usage, other) for other in _wider(usage, beside))]
    return "" if all(map(viewer.may_show_total, groups)) else ONE_OTHER


def _wider(usage: BudgetUsage, beside: list[BudgetUsage]) -> list[BudgetUsage]:
    """The totals from which this one could be subtracted. Of two such totals, the narrower one is withheld."""

    def narrowness(budget: Budget) -> tuple[object, ...]:
        return len(budget.filters), bool(budget.project_id), bool(budget.team_id)

    groups = (other for other in beside if not other.user_id and other.budget.period == usage.budget.period)
    return [other for other in groups if narrowness(other.budget) < narrowness(usage.budget)]


def _differing_users(usage: BudgetUsage, other: BudgetUsage) -> set[int]:
    amounts: defaultdict[int, Decimal] = defaultdict(Decimal)
    for sign, rows in ((1, other.rows), (-1, usage.rows)):
        for row in rows:
            amounts[row.group["user"]] += sign * counted(usage.budget, row.figures)
    return {user_id for user_id, amount in amounts.items() if amount}


def _from_cells(budgets: list[Budget], viewer: Viewer, now: datetime) -> dict[int, BudgetUsage]:
    """The figures that the viewer's own reports would give for these groups, while people are hidden."""
    found = {}
    shared = (b for b in budgets if all(dimension(name).privacy is Privacy.SHARED for name in b.filters))
    for period, sharing in by_period(shared).items():
        window = window_at(period, now, viewer.zone)
        if not window.days:
            continue
        with suppress(TooFewPeople):
            for budget, _, rows in rows_by_budget(sharing, ReportQuery.over(window.days, viewer.zone, "bot"), viewer):
                usage = BudgetUsage(budget, window, total(row.figures for row in rows))
                # People's usage that was left out or pooled must not read as none.
                if any(counted(budget, row.figures) for row in rows if not row.group["bot"]):
                    found[budget.pk] = usage
    return found


def _covering_ids(user: User, viewer: Viewer, now: datetime) -> set[int]:
    return {budget.pk for budget in covering(user, now.astimezone(viewer.zone).date())}


def _urgency(status: BudgetStatus) -> tuple[object, ...]:
    rank = [*State, None].index(status.state)
    return rank, -status.usage.share if status.usage else 0, status.budget.name
