"""The team columns."""

import unicodedata
from collections.abc import Collection, Iterator
from datetime import date

from spendweb.accounts import teams
from spendweb.accounts.importing.columns import Note, first_day, last_day, warning
from spendweb.accounts.memberships import TeamCalendar
from spendweb.accounts.models import Team, User
from spendweb.sheets import Row


class TeamImport:
    def __init__(self, users: Collection[User], today: date, actor: User | None) -> None:
        self.today, self.actor = today, actor
        locked = User.objects.filter(pk__in=[user.pk for user in users]).select_for_update(no_key=True).order_by("pk")
        self.stored = TeamCalendar(list(locked.values_list("pk", flat=True)))
        self.histories: dict[User, teams.History] = {}
        self.by_name = {_key(team.name): team for team in Team.objects.all()}
        self.names = teams.team_names()

    def read(self, row: Row, user: User) -> Iterator[Note]:
        if not (name := row.text("team")):
            return
        if (team := self.by_name.get(_key(name))) is None:
            team = self.by_name[_key(name)] = teams.create(name, actor=self.actor)
            self.names[team.pk] = name
            yield Note(f"New team: {name}")
        first, last = first_day(row, "team"), last_day(row, "team")
        stored = self.stored.history(user.pk)
        history = self.histories.get(user, stored)
        after = teams.assigned(history, team.pk, today=self.today, first_day=first, last_day=last)
        if after == history:
            return
        # An old file names the team that the person has left since.
        earlier = [span for span in stored if span.team_id == team.pk and span.last != date.max]
        if not last and any(first is None or span.first <= first <= span.last for span in earlier):
            if first is None:
                yield warning(f"Not moved back to {team}, which they have left. To do so, give a “team from” date.")
            return
        if not team.is_active and (last or self.today) >= self.today:
            teams.reactivate(team, actor=self.actor)
            yield Note(f"Team reactivated: {team}")
        self.histories[user] = after
        yield Note(f"Team: {', then '.join(teams.describe(after, self.names))}")
        if first and first < self.today:
            past = self.stored.spans(user.pk, first, min(last or self.today, self.today))
            if left := sorted({self.names[span.team_id] for span in past if span.team_id not in (None, team.pk)}):
                yield warning(
                    f"This changes the past: their usage since {first} moves from {', '.join(left)} to {team}."
                )

    def save(self) -> None:
        teams.save_histories(self.histories, actor=self.actor)


def _key(name: str) -> str:
    """Letter case, full-width letters and a final full stop do not make another team."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")
