"""Changes the cost centre rules. Each change is audited in the caller's transaction."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model, QuerySet

from spendweb.audit.log import new_entry, record
from spendweb.audit.models import Entry
from spendweb.cost_centres.models import UNALLOCATED, Allocation, CostCentre

BILLED_NOT_SEEN = "Billed but not seen"
# Statements and reports have rows of their own with these names.
RESERVED_NAMES = {name.lower() for name in (UNALLOCATED, BILLED_NOT_SEEN, "Small groups", "Total")}
MAX_NAME_LENGTH = 200
YEARS = range(1970, 2200)


def clean_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise ValidationError(f"Give the cost centre a name of 1 to {MAX_NAME_LENGTH} printable characters.")
    if name.lower() in RESERVED_NAMES:
        raise ValidationError(f"Statements already have a row called “{name}”. Choose another name.")
    return name


def rules_of(subject: Model) -> QuerySet[Allocation]:
    """`subject` is a project, a user or a team."""
    return Allocation.objects.filter(**_pointing_at(subject))


def rule_on(subject: Model, day: date) -> Allocation | None:
    """The subject's own rule for a day. A person's team may have another."""
    return rules_of(subject).exclude(first_day__gt=day).exclude(last_day__lt=day).select_related("cost_centre").first()


@transaction.atomic
def allocate(subject: Model, name: str, first_day: date | None, *, actor: object) -> Allocation:
    """Put a project, user or team in a cost centre from a day until its next rule. Repeating it changes nothing.

    Without a day, the rule replaces all of the subject's rules. A cost centre is created if its name is new.
    """
    if first_day and first_day.year not in YEARS:
        raise ValidationError(f"Enter a date between {YEARS[0]} and {YEARS[-1]}.")
    centre = _centre(name)
    type(subject)._default_manager.select_for_update(no_key=True).get(pk=subject.pk)
    rules = rules_of(subject)
    before = _described(rules)
    rule = rule_on(subject, first_day or date.min)
    if first_day is None:
        if rule and (rule.cost_centre, rule.last_day) == (centre, None):
            return rule
        rules.delete()
    elif rule and rule.cost_centre == centre:
        return rule
    else:
        rules.filter(first_day=first_day).delete()
        if rule:
            rules.filter(pk=rule.pk).update(last_day=first_day - timedelta(days=1))
    following = rules.filter(first_day__gt=first_day or date.min).order_by("first_day").first()
    last_day = following.first_day - timedelta(days=1) if following and following.first_day else None
    rule = Allocation.objects.create(
        cost_centre=centre, first_day=first_day, last_day=last_day, **_pointing_at(subject)
    )
    record(actor, "cost centres", "allocated", subject, before, _described(rules))
    return rule


@transaction.atomic
def allocate_first(rules: Mapping[Any, tuple[str, date | None]], *, actor: object) -> None:
    """`allocate` in a few queries, for many people whose other rules all start before the new one."""
    by_day = defaultdict(list)
    for user, (_, day) in rules.items():
        by_day[day].append(user)
    for day, users in by_day.items():
        if day:
            running = Allocation.objects.filter(user__in=users).exclude(last_day__lt=day)
            running.update(last_day=day - timedelta(days=1))
    centres = {name: _centre(name) for name in dict.fromkeys(name for name, _ in rules.values())}
    Allocation.objects.bulk_create(
        Allocation(cost_centre=centres[name], first_day=day, **_pointing_at(subject))
        for subject, (name, day) in rules.items()
    )
    Entry.objects.bulk_create(
        new_entry(actor, "cost centres", "allocated", subject, after={"cost centres": _span(centres[name], day, None)})
        for subject, (name, day) in rules.items()
    )


@transaction.atomic
def end(rule: Allocation, last_day: date, *, actor: object) -> None:
    if rule.first_day and last_day < rule.first_day:
        raise ValidationError(f"The rule starts on {rule.first_day}. Choose that day or a later one.")
    if rule.last_day and last_day > rule.last_day:
        raise ValidationError(f"The rule already ends on {rule.last_day}. Add a new rule for later days.")
    rules = rules_of(rule.subject)
    before = _described(rules)
    rules.filter(pk=rule.pk).update(last_day=last_day)
    record(actor, "cost centres", "set end date", rule.subject, before, _described(rules))


@transaction.atomic
def remove(rule: Allocation, *, actor: object) -> None:
    """The rule that it had ended applies again."""
    rules = rules_of(rule.subject)
    before = _described(rules)
    rules.filter(pk=rule.pk).delete()
    if rule.first_day:
        rules.filter(last_day=rule.first_day - timedelta(days=1)).update(last_day=rule.last_day)
    record(actor, "cost centres", "removed rule", rule.subject, before, _described(rules))


def _centre(name: str) -> CostCentre:
    name = clean_name(name)
    return CostCentre.objects.get_or_create(name__iexact=name, defaults={"name": name})[0]


def _pointing_at(subject: Model) -> dict[str, Model]:
    return {str(subject._meta.model_name): subject}


def _described(rules: QuerySet[Allocation]) -> dict[str, str]:
    spans = rules.order_by("last_day").values_list("cost_centre__name", "first_day", "last_day")
    return {"cost centres": "; ".join(_span(*span) for span in spans)}


def _span(centre: object, first: date | None, last: date | None) -> str:
    return f"{centre} ({first or '…'} to {last or '…'})"
