"""The cost centre columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date

from django.db.models import Model

from spendweb.accounts.importing.columns import Note, first_day, warning
from spendweb.accounts.models import User
from spendweb.cost_centres import rules
from spendweb.cost_centres.models import Allocation
from spendweb.sheets import Row


class CostCentreImport:
    def __init__(self, users: Collection[User], today: date, actor: User | None) -> None:
        self.today, self.actor = today, actor
        self.stored: dict[int | None, list[Allocation]] = defaultdict(list)
        for rule in Allocation.objects.filter(user__in=users).select_related("cost_centre"):
            self.stored[rule.user_id].append(rule)
        self.new: dict[User, list[tuple[str, date | None]]] = defaultdict(list)

    def read(self, row: Row, user: User) -> Iterator[Note]:
        """As with teams, a first cost centre without a date covers all the past, and a later one starts today."""
        if not row.text("cost_centre"):
            return
        name, first = rules.clean_name(row.text("cost_centre")), first_day(row, "cost_centre")
        stored, new, day = self.stored[user.pk], self.new[user], first or self.today
        current = next((r for r in stored if (r.first_day or day) <= day <= (r.last_day or day)), None)
        current_name = new[-1][0] if new else str(current.cost_centre) if current else ""
        if current_name.lower() == name.lower():
            return
        if not first and any(str(rule.cost_centre).lower() == name.lower() for rule in stored):
            yield warning(f"Not moved back to the cost centre {name}. To do so, give a “cost centre from” date.")
            return
        first = first or (self.today if stored or new else None)
        new.append((name, first))
        yield Note(f"Cost centre: {name}{f' from {first}' if first else ''}")
        if current and day < self.today:
            yield warning(f"This changes the past: their costs since {day} move from {current.cost_centre} to {name}.")

    def save(self) -> None:
        latest: dict[Model, tuple[str, date | None]] = {
            user: new.pop(0) for user, new in self.new.items() if new and self._is_latest(user, new[0][1])
        }
        rules.allocate_first(latest, actor=self.actor)
        for user, new in self.new.items():
            for name, first in new:
                rules.allocate(user, name, first, actor=self.actor)

    def _is_latest(self, user: User, first: date | None) -> bool:
        return all((rule.first_day or date.min) < (first or date.min) for rule in self.stored[user.pk])
