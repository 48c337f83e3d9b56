"""Teams and dated membership. A transfer ends one membership and starts another, so the past stays as it was."""

from datetime import date, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.accounts import memberships
from spendweb.accounts.models import Membership, Team, User
from spendweb.audit.log import record

BEGINNING = date(1970, 1, 1)  # The first day of a membership that covers all the past.
LAST_POSSIBLE_DAY = date(2199, 12, 31)
ONE_DAY = timedelta(days=1)


def named(name: str) -> Team | None:
    return Team.objects.filter(name__iexact=name).first()


@transaction.atomic
def create(name: str, *, actor: User | None) -> Team:
    if taken := named(name):
        raise ValidationError(f"There is already a team called {taken}.")
    team = Team.objects.create(name=name)
    record(actor, "teams", "create team", team)
    return team


@transaction.atomic
def rename(team: Team, name: str, *, actor: User | None) -> None:
    if (taken := named(name)) and taken != team:
        raise ValidationError(f"There is already a team called {taken}.")
    record(actor, "teams", "rename team", team, {"name": team.name}, {"name": name})
    team.name = name
    team.save()


@transaction.atomic
def delete(team: Team, *, actor: User | None) -> None:
    """Its memberships and budgets go with it. The usage stays, under no team."""
    record(actor, "teams", "delete team", team, before={"members": [row.user for row in team.memberships.all()]})
    team.delete()


@transaction.atomic
def assign(
    user: User,
    team: Team | None,
    *,
    today: date,
    actor: User | None,
    first_day: date | None = None,
    last_day: date | None = None,
) -> bool:
    """Put a person in a team, or in none, for these days, whatever held for them before. True if that changed anything.

    With no first day, a person's first team covers all their past and a later one starts today.
    """
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    before = history_of(user)
    if first_day is None:
        current = memberships.during(today).filter(user=user, team=team).first() if team else None
        if current and last_day is None:
            return False
        first_day = current.first_day if current else today if before else BEGINNING
    if not BEGINNING <= first_day <= (last_day or first_day) <= LAST_POSSIBLE_DAY:
        raise ValidationError("The days must lie between 1970 and 2199, and the last cannot be before the first.")
    clear_days(user, first_day, last_day)
    if team:
        _join(user, team, first_day, last_day)
    if (after := history_of(user)) == before:
        return False
    record(actor, "teams", "change team", user, {"teams": before}, {"teams": after})
    return True


@transaction.atomic
def remove_membership(membership: Membership, *, actor: User | None) -> None:
    """For a mistake. Someone who leaves a team is assigned to none instead."""
    record(actor, "teams", "remove membership", membership.user, before={"team": describe(membership)})
    membership.delete()


def clear_days(user: User, first_day: date, last_day: date | None) -> None:
    """Cut these days out of the person's memberships."""
    for old in memberships.during(first_day, last_day or date.max).filter(user=user):
        old.delete()
        if old.first_day < first_day:
            user.memberships.create(team=old.team, first_day=old.first_day, last_day=first_day - ONE_DAY)
        if last_day and (old.last_day or date.max) > last_day:
            user.memberships.create(team=old.team, first_day=last_day + ONE_DAY, last_day=old.last_day)


def history_of(user: User) -> list[str]:
    return [describe(row) for row in user.memberships.select_related("team").order_by("first_day")]


def describe(membership: Membership) -> str:
    start = "" if membership.first_day == BEGINNING else f" from {membership.first_day}"
    return f"{membership.team}{start}{f' until {membership.last_day}' if membership.last_day else ''}"


def _join(user: User, team: Team, first_day: date, last_day: date | None) -> None:
    """Add a membership, as one with those of the same team that it touches."""
    if earlier := user.memberships.filter(team=team, last_day=first_day - ONE_DAY).first():
        first_day = earlier.first_day
        earlier.delete()
    if last_day and (later := user.memberships.filter(team=team, first_day=last_day + ONE_DAY).first()):
        last_day = later.last_day
        later.delete()
    user.memberships.create(team=team, first_day=first_day, last_day=last_day)
