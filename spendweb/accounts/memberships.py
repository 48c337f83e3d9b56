"""Which team a person was in on a day. Everything that asks this, in Python or in SQL, asks here.

Days are those of the organisation's time zone, and a membership includes its first and its last day.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet

from spendweb.accounts.models import Membership

ONE_DAY = timedelta(days=1)


def during(first: date, last: date | None = None) -> QuerySet[Membership]:
    """The memberships that include this day, or any day of this range."""
    return Membership.objects.filter(Q(last_day=None) | Q(last_day__gte=first), first_day__lte=last or first)


def during_sql(first: str, last: str | None = None, alias: str = "membership") -> str:
    """`during` as a condition on a row of accounts_membership. The days are SQL expressions."""
    return f"({alias}.first_day <= {last or first} AND coalesce({alias}.last_day, 'infinity') >= {first})"


def join_sql(user_id: str, day: str, alias: str = "membership") -> str:
    """A join that matches at most one row. Its `team_id` is the person's team on that day, or null."""
    return f"LEFT JOIN accounts_membership {alias} ON {alias}.user_id = {user_id} AND {during_sql(day, alias=alias)}"


def team_id_sql(user_id: str, day: str) -> str:
    """An expression for the person's team on that day, or null."""
    return f"(SELECT m.team_id FROM accounts_membership m WHERE m.user_id = {user_id} AND {during_sql(day, alias='m')})"


class TeamSpan(NamedTuple):
    team_id: int | None
    first: date
    last: date


class TeamCalendar:
    """The teams of some people, or of everyone, read in one query."""

    def __init__(self, user_ids: Iterable[int] | None = None) -> None:
        rows = Membership.objects.all() if user_ids is None else Membership.objects.filter(user__in=user_ids)
        self._spans: dict[int, list[TeamSpan]] = defaultdict(list)
        for user_id, team_id, first, last in rows.order_by("first_day").values_list(
            "user", "team", "first_day", "last_day"
        ):
            self._spans[user_id].append(TeamSpan(team_id, first, last or date.max))

    def history(self, user_id: int) -> list[TeamSpan]:
        """The person's memberships in order. One with no last day ends on `date.max`."""
        return list(self._spans.get(user_id, ()))

    def team_id(self, user_id: int, day: date) -> int | None:
        return next(self.spans(user_id, day, day)).team_id

    def spans(self, user_id: int, first: date, last: date) -> Iterator[TeamSpan]:
        """The range, cut wherever the person's team changes. Days in no team have None."""
        for span in self._spans.get(user_id, ()):
            if span.last < first or span.first > last:
                continue
            if first < span.first:
                yield TeamSpan(None, first, span.first - ONE_DAY)
            yield TeamSpan(span.team_id, max(first, span.first), min(last, span.last))
            if span.last >= last:
                return
            first = span.last + ONE_DAY
        yield TeamSpan(None, first, last)
