"""Imports people, teams, seats and cost centres from a CSV file.

A preview runs the same code as the import and keeps nothing. Teams and seats are worked out in memory and saved
together, so that a file of thousands of people takes few queries.
"""

from dataclasses import dataclass, field
from datetime import date, datetime

from django.core.exceptions import ValidationError
from django.db import transaction

from pricing.book.revisions import revising
from spendweb.accounts.importing.columns import COLUMNS, Note, first_day
from spendweb.accounts.importing.cost_centres import CostCentreImport
from spendweb.accounts.importing.people import PeopleImport
from spendweb.accounts.importing.seats import SeatImport
from spendweb.accounts.importing.teams import TeamImport
from spendweb.accounts.models import Organisation, User
from spendweb.audit.log import record
from spendweb.sheets import Row, SheetError, read_sheet

MAX_ROWS = 5000
HIRE_DATE_WARNING = (
    "The column “start date” sets the first day of each team, seat and cost centre. If it holds the day on which "
    "people joined the company, remove it: it would move their past usage and add seat fees from that day."
)

Line = tuple[int, str, list[str]]  # The line's number, its email address, and what there is to say about it.


@dataclass
class Outcome:
    ignored_columns: list[str]
    file_warning: str = ""
    changes: list[Line] = field(default_factory=list)
    warnings: list[Line] = field(default_factory=list)
    unchanged: int = 0
    errors: list[str] = field(default_factory=list)

    def add(self, row: Row, notes: list[Note]) -> None:
        for lines, is_warning in ((self.changes, False), (self.warnings, True)):
            if texts := [note.text for note in notes if note.is_warning == is_warning]:
                lines.append((row.line, row.text("email", 300).lower(), texts))
        self.unchanged += all(note.is_warning for note in notes)


def import_people(data: bytes, *, apply: bool, now: datetime, actor: User | None) -> Outcome:
    """All rows or none. An empty cell changes nothing, and nobody is removed. Raises SheetError for the whole file."""
    sheet = read_sheet(data, COLUMNS, required=["email"], max_rows=MAX_ROWS)
    rows = sorted(sheet.rows, key=_start_of)  # So that a person's history may be listed in any order.
    outcome, now = Outcome(sheet.ignored_columns), now.astimezone(Organisation.current().zone)
    if "start_date" in sheet.columns and {"team", "plan", "cost_centre"} & set(sheet.columns):
        outcome.file_warning = HIRE_DATE_WARNING
    with transaction.atomic():
        with revising():  # Its lock lasts until the commit, so nobody else changes seats meanwhile.
            people = PeopleImport(rows, actor)
        users, today = people.users, now.date()
        parts = (TeamImport(users, today, actor), SeatImport(users, now, actor), CostCentreImport(users, today, actor))
        for row in rows:
            try:
                user, notes = people.read(row)
                if user:
                    notes += [note for part in parts for note in part.read(row, user)]
                outcome.add(row, notes)
            except SheetError as error:
                outcome.errors.append(str(error))
            except ValidationError as error:
                outcome.errors.append(f"Line {row.line}: {' '.join(error.messages)}")
        if apply and not outcome.errors:
            people.save()
            for part in parts:
                part.save()
            record(actor, "people", "import", "CSV file", after={"rows": len(rows), "changed": len(outcome.changes)})
        else:
            transaction.set_rollback(True)
    outcome.changes.sort()
    outcome.warnings.sort()
    return outcome


def _start_of(row: Row) -> date:
    try:
        return first_day(row, "team") or first_day(row, "seat") or first_day(row, "cost_centre") or date.min
    except SheetError:
        return date.min  # Reported when the row is read.
