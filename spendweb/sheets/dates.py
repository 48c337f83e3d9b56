"""Dates and times in the spellings that spreadsheets and people use."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser

MAX_LENGTH = 60
YEARS = range(1970, 2200)
ADVICE = "write it as year-month-day, such as 2026-04-30"
_ISO = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)(.*)", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})([./-])(\d\d?)\2(\d\d?)(?!\d)(.*)", re.ASCII)
# A spreadsheet's date cell that is formatted as a number: days since this one, and the time as a fraction.
_SERIAL, _SERIAL_EPOCH = re.compile(r"\d{5}([.,]\d{1,20})?", re.ASCII), datetime.fromisoformat("1899-12-30")
_SPELLED_OUT = re.compile(r"[a-z]{3}|^\d{8}(T|$)", re.IGNORECASE)


def day_first_shown_by(text: str) -> bool | None:
    if (found := _YEAR_LAST.match(text)) and (int(found[1]) > 12) != (int(found[3]) > 12):
        return int(found[1]) > 12
    return None


def parse(text: str, sheet_day_first: bool | None) -> datetime:
    """Naive unless the text has an offset. The sheet's other dates settle 01/02/2026, which is never guessed."""
    if _ISO.match(text):
        with suppress(ValueError):  # Far quicker than dateutil, which counts in a large export.
            if (moment := datetime.fromisoformat(text)).year in YEARS:
                return moment
    if found := _YEAR_LAST.match(text):
        text = _year_first(found, sheet_day_first)
    elif found := _YEAR_FIRST.match(text):
        text = f"{found[1]}-{found[3]:0>2}-{found[4]:0>2}{found[5]}"
    elif _SERIAL.fullmatch(text):
        text = (_SERIAL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))).isoformat()
    elif not _SPELLED_OUT.search(text):
        raise ValueError(f"is not a date; {ADVICE}")
    try:
        if found:
            datetime.fromisoformat(text[:10])  # dateutil would swap the month and day of 2026-30-04.
        # dateutil fills what is missing from its default, so two defaults agree only on a whole date.
        one, other = (
            parser.parse(text[:MAX_LENGTH], default=datetime.fromisoformat(default), tzinfos=_zone)
            for default in ("2000-01-01", "2004-03-02")
        )
    except (ValueError, ArithmeticError):
        raise ValueError(f"is not a date; {ADVICE}") from None
    if one != other or one.year not in YEARS or len(text) > MAX_LENGTH:
        raise ValueError(f"is not a whole date from {YEARS[0]} to {YEARS[-1]}; {ADVICE}")
    return one


def _year_first(found: re.Match[str], sheet_day_first: bool | None) -> str:
    first, separator, second, year, rest = found.groups()
    # Only day-first countries write dots, and 04/04 reads the same both ways.
    by_custom = True if separator == "." or int(first) == int(second) else None
    clues = [clue for clue in (day_first_shown_by(found[0]), sheet_day_first, by_custom) if clue is not None]
    if not clues:
        raise ValueError(f"could be day-first or month-first; {ADVICE}")
    day, month = (first, second) if clues[0] else (second, first)
    return f"{year if len(year) == 4 else '20' + year}-{month:0>2}-{day:0>2}{rest}"


def _zone(name: str | None, offset_seconds: int | None) -> tzinfo | None:
    if offset_seconds is not None:
        return timezone(timedelta(seconds=offset_seconds)) if offset_seconds else UTC
    if name:
        raise ValueError("An abbreviation such as CST names several zones.")
    return None
