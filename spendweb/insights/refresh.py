"""Keeps the derived sums equal to the ledger, by working off its feed of changes.

A session is read in segments, so a change costs only the segments from that time on. A person's requests without a
session are read in the same way, a day at a time.
"""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from operator import or_
from time import monotonic
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.db import connection, transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from msgspec import msgpack

from ingest.ledger.models import AgentSession, LedgerChange, QuarterHourRollup, Request
from pricing.book.load import current_book
from spendweb.accounts.models import Organisation
from spendweb.insights import segments
from spendweb.insights.calls import Call, calls_of
from spendweb.insights.invalidation import long_prompt_thresholds, queue_other_changes
from spendweb.insights.models import BranchUsage, Checkpoint, Measure, SessionProfile
from spendweb.insights.session_metrics import amounts
from spendweb.insights.session_time import seconds_in_turns
from spendweb.insights.summary import Summary
from spendweb.reports.periods import ONE_DAY, midnight

REFRESH_LOCK = 0x5354554459
CHANGES_AT_ONCE = 40
SEGMENT_REQUESTS = 500
BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


class Series(NamedTuple):
    """A session, or else one person's requests without a session on one day."""

    session_id: int | None
    user_id: int | None = None
    day: date | None = None

    @classmethod
    def of(cls, change: LedgerChange) -> "Series":
        return cls(change.session_id) if change.session_id else cls(None, change.user_id, change.day)

    @property
    def rows(self) -> Q:
        return (
            Q(session_id=self.session_id) if self.session_id else Q(session_id=None, user_id=self.user_id, day=self.day)
        )


def refresh(seconds: float | None = None) -> bool:
    """Work off the changes that are waiting now, for about so long at most. Returns whether some are left."""
    started = monotonic()
    with transaction.atomic():
        _lock()
        queue_other_changes()
    due = LedgerChange.objects.filter(pk__lte=LedgerChange.objects.aggregate(last=Max("pk", default=0))["last"])
    while _refresh_some(due):
        if seconds is not None and monotonic() - started > seconds:
            return due.exists()
    return False


def _lock() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [REFRESH_LOCK])


@transaction.atomic
def _refresh_some(due: QuerySet[LedgerChange]) -> bool:
    _lock()
    oldest = {Series.of(change): change for change in reversed(due.order_by("pk")[:CHANGES_AT_ONCE])}
    if not oldest:
        return False
    # Listed before the ledger is read: a change that commits later keeps its row, and is worked off again.
    taken = list(LedgerChange.objects.filter(_any_of(series.rows for series in oldest)))
    for change in taken:
        first = oldest[Series.of(change)]
        first.since = min(first.since, change.since)
    LedgerChange.objects.filter(pk__in=[change.pk for change in taken]).delete()

    batch = _Batch(Organisation.current().zone, [series.session_id for series in oldest if series.session_id])
    for series, change in oldest.items():
        if goes_on_at := batch.derive_segment(series, change):
            change.since = goes_on_at
            change.save()
    batch.save()
    return True


def _any_of(conditions: Iterable[Q]) -> Q:
    return reduce(or_, conditions)


class _Batch:
    def __init__(self, zone: ZoneInfo, session_ids: list[int]) -> None:
        self.zone, self.session_ids = zone, session_ids
        self.book, self.thresholds = current_book(), long_prompt_thresholds()
        self.sessions = AgentSession.objects.defer("facts").in_bulk(session_ids)
        self.seconds_in_turns = seconds_in_turns(session_ids)
        self.outdated: list[Q] = []
        self.measures: list[Measure] = []
        self.branch_usage: list[BranchUsage] = []
        self.checkpoints: list[Checkpoint] = []
        self.profiles: list[SessionProfile] = []

    def derive_segment(self, series: Series, change: LedgerChange) -> datetime | None:
        """Derive the segment in which the change begins. Returns the start of the next one, if it was full."""
        earlier = Checkpoint.objects.filter(series.rows, segment_at__lte=change.since).order_by("segment_at").last()
        start = earlier.segment_at if earlier else BEGINNING
        summary = msgpack.decode(earlier.summary, type=Summary) if earlier else Summary.empty()
        calls, next_start = self._segment(series, start)
        session = self.sessions.get(series.session_id)

        is_fork = bool(session and session.forked_from)
        found = amounts(calls, self.book, self.thresholds, summary.threads, is_fork=is_fork)
        self.measures += segments.measures(found, self.zone, start)
        branches = segments.branches_of(calls, summary.branch)
        self.branch_usage += segments.branch_usage(calls, branches, self.zone, start)
        if earlier and session:
            moves = ((to, call.occurred_at) for call, to in zip(calls, branches, strict=True) if to != summary.branch)
            _note_move(series, start, next(moves, segments.NO_MOVE))
        summary.add(calls)
        summary.branch = branches[-1] if branches else summary.branch

        self.outdated.append(series.rows & Q(segment_at__gte=start))
        self.checkpoints += [earlier] if earlier else []
        if next_start:
            where = {"user_id": change.user_id, "session_id": series.session_id, "day": change.day}
            self.checkpoints.append(Checkpoint(**where, segment_at=next_start, summary=msgpack.encode(summary)))
        if session and summary.began_at:
            self.profiles.append(self._profile(session, summary, summary.began_at))
        if series.day:
            _drop_sessions_without_requests(series, self.zone)
        return next_start

    def _segment(self, series: Series, start: datetime) -> tuple[list[Call], datetime | None]:
        requests = Request.objects.filter(session_id=series.session_id, occurred_at__gte=start)
        if series.day and series.user_id:
            requests = requests.filter(_on_day(series.day, self.zone), user_id=series.user_id)
        calls = calls_of(requests, SEGMENT_REQUESTS)
        if len(calls) < SEGMENT_REQUESTS:
            return calls, None
        end = calls[-1].occurred_at  # Requests of one instant stay together.
        calls = [call for call in calls if call.occurred_at < end] + calls_of(requests.filter(occurred_at=end))
        return calls, end + timedelta(microseconds=1)

    def _profile(self, session: AgentSession, summary: Summary, began_at: datetime) -> SessionProfile:
        in_requests = summary.request_time.seconds if summary.request_time.is_complete else 0
        active = self.seconds_in_turns.get(session.pk) or in_requests
        turns = summary.main_turns
        return SessionProfile(
            session_id=session.pk,
            day=began_at.astimezone(self.zone).date(),
            active_seconds=active or None,
            usual_call=max(turns.calls, key=turns.calls.__getitem__, default=None),
            model_count=len(turns.models),
            **(asdict(turns.shape) if turns.shape else {}),
        )

    def save(self) -> None:
        for table in (Measure, BranchUsage, Checkpoint):
            table.objects.filter(_any_of(self.outdated)).delete()
        SessionProfile.objects.filter(session_id__in=self.session_ids).delete()
        Measure.objects.bulk_create(self.measures)
        BranchUsage.objects.bulk_create(self.branch_usage)
        Checkpoint.objects.bulk_create(self.checkpoints)
        SessionProfile.objects.bulk_create(self.profiles)


def _on_day(day: date, zone: ZoneInfo) -> Q:
    return Q(occurred_at__gte=midnight(day, zone), occurred_at__lt=midnight(day + ONE_DAY, zone))


def _note_move(series: Series, start: datetime, move: segments.Move) -> None:
    """Tell the rows that end the earlier segments where the session goes next."""
    trailing = BranchUsage.objects.filter(series.rows, Q(moved_at=None) | Q(moved_at__gte=start), segment_at__lt=start)
    trailing.exclude(next_branch=move[0], moved_at=move[1]).update(next_branch=move[0], moved_at=move[1])


def _drop_sessions_without_requests(series: Series, zone: ZoneInfo) -> None:
    """Retention turns old requests into sums without a session. Once those are derived, the old rows would double."""
    assert series.day is not None
    still_there = QuarterHourRollup.objects.filter(_on_day(series.day, zone), session=OuterRef("session"))
    for table in (Measure, BranchUsage):
        table.objects.filter(~Exists(still_there), user=series.user_id, day=series.day, session__isnull=False).delete()
