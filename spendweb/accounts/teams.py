"""Changing teams and their dated memberships. A transfer ends one membership and starts another."""

from collections.abc import Mapping
from datetime import date

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from spendweb.accounts import memberships
from spendweb.accounts.memberships import ONE_DAY, TeamCalendar, TeamSpan
from spendweb.accounts.models import Membership, Team, User
from spendweb.audit.log import new_entry, record
from spendweb.audit.models import Entry

BEGINNING = date(1970, 1, 1)  # The first day of a membership that covers all the past.
LAST_POSSIBLE_DAY = date(2199, 12, 31)

History = list[TeamSpan]


def named(name: str) -> Team | None:
    return Team.objects.filter(name__iexact=name).first()


def active() -> QuerySet[Team]:
    return Team.objects.filter(is_active=True)


@transaction.atomic
def create(name: str, *, actor: User | None) -> Team:
    if taken := named(name):
        raise ValidationError(f"There is already a team called {taken}. Choose another name.")
    team = Team.objects.create(name=name)
    record(actor, "teams", "create team", team)
    return team


@transaction.atomic
def rename(team: Team, name: str, *, actor: User | None) -> None:
    if (taken := named(name)) and taken != team:
        raise ValidationError(f"There is already a team called {taken}. Choose another name.")
    if name != team.name:
        record(actor, "teams", "rename team", team, {"name": team.name}, {"name": name})
        team.name = name
        team.save(update_fields=["name"])


@transaction.atomic
def deactivate(team: Team, *, today: date, actor: User | None) -> None:
    """Its members are in no team from today. Its past stays."""
    leaving = User.objects.filter(pk__in=memberships.during(today, date.max).filter(team=team).values("user"))
    users = list(leaving.select_for_update(no_key=True).order_by("pk"))
    calendar, histories = TeamCalendar(user.pk for user in users), {}
    for user in users:
        spans = calendar.history(user.pk)
        ended = [s._replace(last=min(s.last, today - ONE_DAY)) if s.team_id == team.pk else s for s in spans]
        histories[user] = [span for span in ended if span.first <= span.last]
    save_histories(histories, actor=actor)
    if active().filter(pk=team.pk).update(is_active=False):
        record(actor, "teams", "deactivate team", team)
    team.is_active = False


@transaction.atomic
def reactivate(team: Team, *, actor: User | None) -> None:
    if Team.objects.filter(pk=team.pk, is_active=False).update(is_active=True):
        record(actor, "teams", "reactivate team", team)
    team.is_active = True


@transaction.atomic
def delete(team: Team, *, actor: User | None) -> None:
    """Its memberships and budgets go with it. The usage stays, under no team."""
    record(actor, "teams", "delete team", team, before={"members": [row.user for row in team.memberships.all()]})
    Team.objects.filter(pk=team.pk).delete()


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
    """Put a person in a team, or in none, for these days. True if that changed anything."""
    team_id = team.pk if team else None
    history = assigned(_locked_history(user), team_id, today=today, first_day=first_day, last_day=last_day)
    if team and not team.is_active and (last_day or today) >= today:
        reactivate(team, actor=actor)
    return bool(save_histories({user: history}, actor=actor))


@transaction.atomic
def transfer(
    user: User, team: Team | None, *, today: date, actor: User | None, first_day: date | None, last_day: date | None
) -> bool:
    """`assign`, as an admin means it: a later first day for a person's latest team moves the transfer to that day."""
    history = _locked_history(user)
    if history and first_day and not last_day:
        *earlier, latest = history
        if team and (latest.team_id, latest.last) == (team.pk, date.max) and latest.first < first_day:
            before = earlier[-1].team_id if earlier and earlier[-1].last + ONE_DAY == latest.first else None
            history = assigned(history, before, today=today, first_day=latest.first, last_day=first_day - ONE_DAY)
            return bool(save_histories({user: history}, actor=actor))
        if not team and latest.last < first_day - ONE_DAY:
            return bool(save_histories({user: [*earlier, latest._replace(last=first_day - ONE_DAY)]}, actor=actor))
    return assign(user, team, today=today, actor=actor, first_day=first_day, last_day=last_day)


def assigned(
    history: History, team_id: int | None, *, today: date, first_day: date | None = None, last_day: date | None = None
) -> History:
    """The history with these days in this team, or in none.

    With no first day, a person's first team covers all their past and a later one starts today.
    """
    if first_day is None:
        current = next((s for s in history if s.team_id == team_id and s.first <= today <= s.last), None)
        if current and last_day is None:
            return history
        first_day = current.first if current else today if history else BEGINNING
    if not BEGINNING <= first_day <= (last_day or first_day) <= LAST_POSSIBLE_DAY:
        raise ValidationError("The days must lie between 1970 and 2199, and the last cannot be before the first.")
    new = TeamSpan(team_id, first_day, last_day or date.max)
    spans = [
        *(s._replace(last=min(s.last, new.first - ONE_DAY)) for s in history if s.first < new.first),
        *([new] if team_id else []),
        *(s._replace(first=max(s.first, new.last + ONE_DAY)) for s in history if s.last > new.last),
    ]
    joined: History = []
    for span in spans:
        if joined and (joined[-1].team_id, joined[-1].last + ONE_DAY) == (span.team_id, span.first):
            span = span._replace(first=joined.pop().first)
        joined.append(span)
    return joined


def save_histories(histories: Mapping[User, History], *, actor: User | None) -> int:
    """Replace these people's memberships, and return how many people that changed. Lock their rows first."""
    calendar, names = TeamCalendar(user.pk for user in histories), team_names()
    changed = {user: history for user, history in histories.items() if history != calendar.history(user.pk)}
    Membership.objects.filter(user__in=changed).delete()
    Membership.objects.bulk_create(
        Membership(user=user, team_id=team_id, first_day=first, last_day=None if last == date.max else last)
        for user, history in changed.items()
        for team_id, first, last in history
        if team_id
    )
    sides = {user: (calendar.history(user.pk), history) for user, history in changed.items()}
    Entry.objects.bulk_create(
        new_entry(actor, "teams", "change team", user, {"teams": describe(old, names)}, {"teams": describe(new, names)})
        for user, (old, new) in sides.items()
    )
    return len(changed)


def team_names() -> dict[int | None, str]:
    return dict(Team.objects.values_list("pk", "name"))


def history_of(user: User) -> list[str]:
    return describe(TeamCalendar([user.pk]).history(user.pk), team_names())


def describe(history: History, names: Mapping[int | None, str]) -> list[str]:
    return [
        names[team_id] + f" from {first}" * (first != BEGINNING) + f" until {last}" * (last != date.max)
        for team_id, first, last in history
    ]


def _locked_history(user: User) -> History:
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    return TeamCalendar([user.pk]).history(user.pk)
