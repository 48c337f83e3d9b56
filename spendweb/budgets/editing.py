"""Creating, changing and deleting budgets, and setting what counts as a runaway."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from math import prod
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.forms import model_to_dict

from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.budgets.models import Budget, Channel, Meter, RunawayRule, Scope
from spendweb.reports.dimensions import dimension
from spendweb.reports.figures import plain
from spendweb.reports.filters import NONE, names_of, parse_filters
from spendweb.reports.periods import BadQuery
from spendweb.visibility import Viewer

AREA = "budgets"
SCOPE_FIELDS = ("team", "project", "user")
# Changing one of these changes what the budget measures.
MEASURE = ("scope", *SCOPE_FIELDS, "filters", "meter", "limit", "period", "measured_only", "without_cache_reads")
MOST_FILTERS, MOST_COMBINATIONS = 5, 200
HIGHEST_THRESHOLD, MOST_THRESHOLDS = 1000, 10


def read_filters(given: Mapping[str, str | Sequence[str]], viewer: Viewer) -> dict[str, list[Any]]:
    """From names, as in `{"tag:customer": "north"}`, to what a budget stores. Raises ValidationError."""
    given = {name.strip().lower(): values for name, values in given.items()}
    if scoped := [name for name in SCOPE_FIELDS if name in given]:
        raise ValidationError(f"Choose the {scoped[0]} as what the budget covers, and not as a filter.")
    try:
        filters = {name: list(dict.fromkeys(values)) for name, values in parse_filters(given, viewer).items()}
    except BadQuery as problem:
        raise ValidationError(str(problem)) from None
    if len(filters) > MOST_FILTERS or not 0 < prod(map(len, filters.values())) <= MOST_COMBINATIONS:
        raise ValidationError(
            f"Use up to {MOST_FILTERS} filters, with 1 to {MOST_COMBINATIONS} combinations of values."
        )
    return filters


def write_filters(filters: Mapping[str, Sequence[Any]]) -> dict[str, list[str]]:
    """The reverse of `read_filters`."""
    names = {name: names_of(dimension(name), values) for name, values in filters.items()}
    return {name: [names[name][value] or NONE for value in values] for name, values in filters.items()}


def validate(budget: Budget) -> None:
    """Raises ValidationError by field."""
    problems = {}
    for name, noun in (("team", "a team"), ("project", "a project"), ("user", "a person or bot")):
        if budget.scope == name and getattr(budget, name) is None:
            problems[name] = f"Choose {noun}."
        elif budget.scope != name and getattr(budget, name) is not None:
            problems[name] = f"A budget has one scope, and this one's is: {Scope(budget.scope).label.lower()}."
    if budget.limit <= 0:
        problems["limit"] = "The limit must be above zero."
    elif budget.meter == Meter.TOKENS and budget.limit % 1:
        problems["limit"] = "Enter a whole number of tokens."
    if budget.measured_only and budget.meter != Meter.USD:
        problems["measured_only"] = "Only a dollar budget can be set to measured only."
    if budget.without_cache_reads and budget.meter != Meter.TOKENS:
        problems["without_cache_reads"] = "Only a token budget can leave out cache reads."
    if len(budget.thresholds) > MOST_THRESHOLDS or not all(1 <= n <= HIGHEST_THRESHOLD for n in budget.thresholds):
        problems["thresholds"] = f"Enter at most {MOST_THRESHOLDS} percentages, each from 1 to {HIGHEST_THRESHOLD}."
    if problems:
        raise ValidationError(problems)


def _audited(budget: Budget) -> dict[str, object]:
    fields = {name: getattr(budget, name) for name in ("name", *MEASURE, "enforce", "thresholds", "forecast_alert")}
    return fields | {
        "filters": write_filters(budget.filters),
        "limit": plain(Decimal(budget.limit)),
        "channels": list(budget.channels.values_list("name", flat=True)),
    }


@transaction.atomic
def save_budget(budget: Budget, actor: User | None, channels: Iterable[Channel] | None = None) -> Budget:
    """Store a new or changed budget. Without `channels`, it keeps those that it has."""
    budget.thresholds = sorted(set(budget.thresholds))
    validate(budget)
    old = Budget.objects.select_for_update().filter(pk=budget.pk).first() if budget.pk else None
    before = _audited(old) if old else None
    if old:
        budget.revision = old.revision + any(getattr(old, name) != getattr(budget, name) for name in MEASURE)
        budget.runs_out_on = old.runs_out_on if budget.revision == old.revision else None
    budget.save()
    if channels is not None:
        budget.channels.set(channels)
    if (after := _audited(budget)) != before:
        record(actor, AREA, "change" if old else "add", budget.name, before, after)
    return budget


@transaction.atomic
def delete_budget(budget: Budget, actor: User) -> None:
    record(actor, AREA, "delete", budget.name, before=_audited(budget))
    budget.delete()


@transaction.atomic
def save_runaway_rule(rule: RunawayRule, actor: User | None) -> None:
    before = model_to_dict(RunawayRule.current(), exclude=["id"])
    rule.pk = 1
    rule.save()
    record(actor, AREA, "change", rule, before, model_to_dict(rule, exclude=["id"]))
