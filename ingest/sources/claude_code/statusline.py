"""The plan limits that Claude Code passes to a status-line command. They are in no transcript."""

from datetime import datetime

import msgspec

from ingest.records import Normalised, WindowReading
from ingest.sources.base import LaptopSource
from ingest.sources.batching import PartHeader
from ingest.sources.claude_code.identity import AGENT
from ingest.sources.decoding import RowReader, Unreadable
from ingest.sources.parts import Part
from ingest.sources.values import Allowed, EpochSeconds, Percent, Time, from_epoch_ms

NAME = "statusline"
VERSION = 1


class Window(Allowed):
    used_percentage: Percent
    resets_at: EpochSeconds | None = None


class Limits(Allowed):
    five_hour: Window | None = None
    seven_day: Window | None = None


class Row(Allowed):
    timestamp: Time | None = None
    rate_limits: Limits | None = None


def reduce(status: bytes, now: datetime) -> Part | None:
    """None if the status shows no plan limit, as with an API key."""
    try:
        limits = RowReader(Row).one(status).rate_limits
    except Unreadable:
        return None
    return PartHeader(NAME, VERSION).part([Row(now, limits)]) if limits and limits != Limits() else None


def normalise(part: Part) -> Normalised:
    found = Normalised()
    for row in msgspec.json.decode(part.rows, type=list[Row]):
        if not row.timestamp or not row.rate_limits:
            continue
        for minutes, window in ((5 * 60, row.rate_limits.five_hour), (7 * 24 * 60, row.rate_limits.seven_day)):
            if window:
                resets_at = from_epoch_ms(window.resets_at * 1000) if window.resets_at else None
                found.windows.append(WindowReading(AGENT, minutes, window.used_percentage, resets_at, row.timestamp))
    return found


SOURCE = LaptopSource(name=NAME, title="Claude Code status line", version=VERSION, row=Row, normalise=normalise)
