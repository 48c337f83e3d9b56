"""Changes the cost centre rules. Each change is audited in the caller's transaction."""

from datetime import date, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model, QuerySet

from spendweb.audit.log import record
from spendweb.cost_centres.models import UNALLOCATED, Allocation, CostCentre

BILLED_NOT_SEEN = "Billed but not seen"
# Statements and reports have rows of their own with these names.
RESERVED_NAMES = {name.lower() for name in (UNALLOCATED, BILLED_NOT_SEEN, "Small groups", "Total")}
MAX_NAME_LENGTH = 200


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
    name = clean_name(name)
    centre = CostCentre.objects.get_or_create(name__iexact=name, defaults={"name": name})[0]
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


def _pointing_at(subject: Model) -> dict[str, Model]:
    return {str(subject._meta.model_name): subject}


def _described(rules: QuerySet[Allocation]) -> dict[str, str]:
    spans = rules.order_by("last_day").values_list("cost_centre__name", "first_day", "last_day")
    return {"cost centres": "; ".join(f"{name} ({first or '…'} to {last or '…'})" for name, first, last in spans)}
