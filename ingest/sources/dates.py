"""Keeps impossible dates out of the ledger, whatever the source."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from ingest.records import Normalised, SessionFacts
from ingest.sources.values import EARLIEST, LATEST_AHEAD

IMPOSSIBLE_DATE = "dated before 2020 or more than a day ahead"
LATEST_RESET = timedelta(days=400)


def without_impossible_dates(found: Normalised, now: datetime) -> Normalised:
    latest = now + LATEST_AHEAD

    def possible(time: datetime | None, until: datetime = latest) -> datetime | None:
        return time if time is not None and EARLIEST <= time <= until else None

    def with_possible_times(facts: SessionFacts) -> SessionFacts:
        first, last = possible(facts.first_at), possible(facts.last_at)
        return replace(facts, first_at=first or last, last_at=last or first, folder_at=possible(facts.folder_at))

    observations = [seen for seen in found.observations if EARLIEST <= seen.occurred_at <= latest]
    totals = [total for total in found.totals if possible(total.occurred_at)]
    skipped = dict(found.skipped)
    if dropped := len(found.observations) - len(observations) + len(found.totals) - len(totals):
        skipped[IMPOSSIBLE_DATE] = skipped.get(IMPOSSIBLE_DATE, 0) + dropped
    return Normalised(
        observations=observations,
        sessions=[with_possible_times(facts) for facts in found.sessions],
        totals=totals,
        marks=[replace(mark, ended_at=possible(mark.ended_at)) for mark in found.marks if possible(mark.started_at)],
        windows=[
            replace(window, resets_at=possible(window.resets_at, now + LATEST_RESET))
            for window in found.windows
            if possible(window.read_at)
        ],
        skipped=skipped,
    )
