"""The columns of the people import, and what the preview says about a row."""

from datetime import date
from typing import NamedTuple

from spendweb.sheets import Row

COLUMNS = {
    "email": ("email address", "mail", "work email", "primary email", "user email"),
    "name": ("full name", "display name"),
    "first_name": ("given name",),
    "last_name": ("surname", "family name"),
    "other_emails": ("other email", "other addresses", "aliases"),
    "role": (),
    "bot": ("is bot",),
    "team": ("team name", "department"),
    "team_from": ("team start", "team since"),
    "team_until": ("team end", "team to"),
    "plan": ("seat", "seat plan", "plan name"),
    "fee": ("seat fee", "monthly fee", "fee usd", "monthly fee usd"),
    "seat_from": ("seat start", "plan from", "plan start"),
    "seat_until": ("seat end", "seat to", "plan until", "plan end"),
    "cost_centre": ("cost center", "cost centre name", "cost center name"),
    "cost_centre_from": ("cost center from", "cost centre start", "cost center start"),
    # These apply to whatever has no date column of its own.
    "from": ("valid from",),
    "start_date": ("start", "since"),  # As `from`, but in an HR export it is the day on which the person was hired.
    "until": ("end", "end date", "to", "valid to"),
}


class Note(NamedTuple):
    text: str
    is_warning: bool = False


def warning(text: str) -> Note:
    return Note(text, is_warning=True)


def first_day(row: Row, subject: str) -> date | None:
    return row.day(f"{subject}_from") or row.day("from") or row.day("start_date")


def last_day(row: Row, subject: str) -> date | None:
    return row.day(f"{subject}_until") or row.day("until")
