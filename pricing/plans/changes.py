"""The one way to write a plan, a seat or a billing rule: validated, audited, and followed by a repricing."""

from collections.abc import Iterable
from copy import copy
from typing import Any, cast

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.forms import model_to_dict

from pricing.book.models import Repricing
from pricing.book.revisions import revising
from pricing.plans.models import BillingRule, Plan, Seat
from spendweb.audit.log import new_entry
from spendweb.audit.models import Entry

AREA = "plans"

Row = Plan | Seat | BillingRule


def save(row: Row, actor: AbstractBaseUser | None) -> None:
    """Add or change it. A new default plan takes over from its agent's earlier one. Raises ValidationError."""
    with revising():
        if isinstance(row, Plan) and row.is_default:
            for earlier in Plan.objects.filter(agent=row.agent, is_default=True).exclude(pk=row.pk):
                earlier.is_default = False
                save(earlier, actor)
        row.full_clean()
        before = type(row).objects.filter(pk=row.pk).first()
        if _facts(before) == _facts(row):
            return
        row.save()
        if before:
            _reclassify(before)
        _reclassify(row)
        _entry(actor, before, row).save()


def delete(row: Row, actor: AbstractBaseUser | None) -> None:
    with revising():
        if isinstance(row, Plan) and row.seats.exists():
            raise ValidationError(f"{row} still has seats. Remove them or move them to another plan first.")
        _reclassify(row)
        _entry(actor, row, None).save()
        type(row).objects.filter(pk=row.pk).delete()  # Leaves `row` whole, so that it can be previewed first.


def switch_seat(seat: Seat, actor: AbstractBaseUser | None) -> None:
    """Add or change a seat. On its days it replaces the person's other seats for that agent."""
    with revising():
        seat.full_clean()
        seats = list(Seat.objects.filter(user=seat.user).select_related("user", "plan"))
        save_seats(seats, with_seat(seats, seat), actor)


def with_seat(seats: Iterable[Seat], seat: Seat) -> list[Seat]:
    """One person's seats with this one added or changed. Nothing is saved, and the given objects stay as they are.

    An earlier seat for the agent ends when this one starts, and resumes after it. With no last day, this one runs
    until the person's next seat starts.
    """
    seat, others = copy(seat), [other for other in seats if other is not seat and not (seat.pk and other == seat)]
    rivals = [other for other in others if other.plan.agent == seat.plan.agent]
    result = [other for other in others if other.plan.agent != seat.plan.agent]
    later_starts = [other.valid_from for other in rivals if other.valid_from > seat.valid_from]
    start, end = seat.valid_from, seat.valid_to or min(later_starts, default=None)
    seat.valid_to = end
    for other in rivals:
        if other.valid_from < start:
            result.append(earlier := copy(other))
            earlier.valid_to = min(other.valid_to or start, start)
        if end and (other.valid_to is None or other.valid_to > end):
            result.append(later := copy(other))
            later.valid_from = max(other.valid_from, end)
            if other.valid_from < start:
                later.pk = None
    return sorted([*result, seat], key=lambda each: each.valid_from)


def save_seats(before: Iterable[Seat], after: Iterable[Seat], actor: AbstractBaseUser | None) -> None:
    """Replace stored seats with these, in a few queries and with one repricing, however many people they belong to."""
    stored = {seat.pk: seat for seat in before}
    pairs: list[tuple[Seat | None, Seat | None]] = [(stored.pop(seat.pk, None), seat) for seat in after]
    pairs = [(old, new) for old, new in pairs if _facts(old) != _facts(new)] + [(old, None) for old in stored.values()]
    if not pairs:
        return
    with revising():
        Seat.objects.filter(pk__in=stored).delete()
        Seat.objects.bulk_create(
            [new for _, new in pairs if new],
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=["plan", "valid_from", "valid_to", "monthly_fee_usd"],
        )
        Entry.objects.bulk_create(_entry(actor, old, new) for old, new in pairs)
        touched = [seat for pair in pairs for seat in pair if seat]
        people, agents = {seat.user_id for seat in touched}, {seat.plan.agent for seat in touched}
        ends = [seat.valid_to for seat in touched]
        Repricing.objects.create(
            cause="Seats changed",
            user_id=people.pop() if len(people) == 1 else None,
            agent=agents.pop() if len(agents) == 1 else "",
            start=min(seat.valid_from for seat in touched),
            end=max(filter(None, ends)) if all(ends) else None,
        )


def answers() -> QuerySet[BillingRule]:
    """The answers to how usage of unknown billing is paid for. They are rules without dates."""
    return BillingRule.objects.filter(only_unknown=True, valid_from=None, valid_to=None)


def answer(user_id: int | None, agent: str, billing: str, actor: AbstractBaseUser | None) -> None:
    """Say how one person's or everyone's usage of unknown billing is paid for. It replaces an earlier answer."""
    with revising():
        rule = answers().filter(user=user_id, agent=agent).last()
        rule = rule or BillingRule(user_id=user_id, agent=agent, only_unknown=True)
        rule.billing = billing
        save(rule, actor)


def _reclassify(row: Row) -> None:
    if isinstance(row, Plan):
        if row.is_default or row.seats.exists():
            Repricing.objects.create(cause="A plan changed", agent=row.agent)
        return
    Repricing.objects.create(
        cause=f"A {row._meta.verbose_name} changed",
        user_id=row.user_id,
        agent=row.plan.agent if isinstance(row, Seat) else row.agent,
        start=row.valid_from,
        end=row.valid_to,
    )


def _entry(actor: AbstractBaseUser | None, old: Row | None, new: Row | None) -> Entry:
    row = cast(Row, new or old)
    action = f"{'change' if old and new else 'add' if new else 'delete'} {row._meta.verbose_name}"
    return new_entry(actor, AREA, action, row, _facts(old), _facts(new))


def _facts(row: Row | None) -> dict[str, Any] | None:
    if row is None:
        return None
    return model_to_dict(row, exclude=["id", "user"]) | ({"plan": row.plan.name} if isinstance(row, Seat) else {})
