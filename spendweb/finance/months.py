"""Calendar months, written as 2026-06."""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

from spendweb.reports.periods import BadQuery, Period


def parse(text: str) -> Period:
    if not re.fullmatch(r"20(?!00|99)\d\d-(0[1-9]|1[0-2])", text, re.ASCII):
        raise BadQuery("Write a month from 2001 to 2098 as year and month, such as 2026-06.")
    return of(date.fromisoformat(f"{text}-01"))


def of(day: date) -> Period:
    return Period.around(day, "month")


def current(now: datetime, zone: ZoneInfo) -> Period:
    return of(now.astimezone(zone).date())


def slug(month: Period) -> str:
    return f"{month.first:%Y-%m}"


def label(month: Period) -> str:
    return f"{month.first:%B %Y}"
