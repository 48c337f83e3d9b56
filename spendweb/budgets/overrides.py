"""Temporary overrides, which let work go on past a limit."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.accounts.models import Organisation, User
from spendweb.audit.log import record
from spendweb.budgets.coverage import people_covered
from spendweb.budgets.models import Budget, BudgetOverride

LONGEST = timedelta(days=92)
RUNNING = "SELECT * FROM budgets_budgetoverride WHERE budget_id = ANY(%s) AND until > %s ORDER BY until"


class RunningOverrides:
    def __init__(self, budgets: list[Budget], now: datetime) -> None:
        running = BudgetOverride.objects.raw(RUNNING, [[budget.pk for budget in budgets], now]) if budgets else ()
        self._until = {(override.budget_id, override.user_id): override.until for override in running}

    def until(self, budget: Budget, user_id: int | None) -> datetime | None:
        """When the last one that applies to this person ends."""
        return max(filter(None, (self._until.get((budget.pk, whom)) for whom in (None, user_id))), default=None)


@transaction.atomic
def add_override(budget: Budget, user: User | None, until: datetime, actor: User, now: datetime) -> BudgetOverride:
    """For one person or bot, or for everyone. It replaces an earlier override for the same people."""
    if not budget.enforce:
        raise ValidationError("This budget only sends alerts, so it needs no override.")
    if not now < until <= now + LONGEST:
        raise ValidationError(f"An override must end in the future, and within {LONGEST.days} days.")
    today = now.astimezone(Organisation.current().zone).date()
    if user and not people_covered(budget, today).contains(user):
        raise ValidationError(f"This budget does not cover {user}. Choose someone whom it covers.")
    budget.overrides.filter(user=user).delete()
    record(actor, "budgets", "add override", budget.name, after={"for": user or "everyone", "until": until})
    return budget.overrides.create(user=user, until=until)


@transaction.atomic
def end_overrides(budget: Budget, overrides: Iterable[BudgetOverride], actor: User) -> None:
    for override in overrides:
        before = {"for": override.user or "everyone", "until": override.until}
        record(actor, "budgets", "end override", budget.name, before=before)
        override.delete()
