"""Loads the demo, or tops it up, in one transaction: a crash leaves things as they were."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import pairwise

from django.core.exceptions import ValidationError
from django.db import connection

from ingest.ledger.lock import ledger_write
from ingest.ledger.models import AgentSession
from ingest.sources.parts import Part, Skipped
from ingest.uploads.digest import digest_waiting
from ingest.uploads.models import Route
from ingest.uploads.store import store_upload
from spendweb.accounts.models import User
from spendweb.budgets.alerts.evaluation import evaluate
from spendweb.demo import company, month_end, programs, setup, transcripts
from spendweb.demo.company import Calendar, Member
from spendweb.demo.devices import update_devices
from spendweb.demo.models import Demo
from spendweb.demo.pull_requests import add_pull_requests
from spendweb.demo.sessions import Session, runaway, sessions_on
from spendweb.finance.reconciliation.gaps import raise_gap_alerts
from spendweb.insights.outcomes import record_outcome

DAY = timedelta(days=1)
WATCHED_DAYS = 7  # These arrive one by one, with alerts. Earlier ones arrive by the week, which is quicker.
TELEMETRY_DAY = 2 * company.LAST_MONDAY


def load(now: datetime, progress: Callable[[float], None]) -> None:
    """Raises ValidationError where there is real data. `progress` is told the share that is done."""
    with ledger_write():
        demo = Demo.objects.first() or _begin(now)
        is_new, calendar = demo.pk is None, Calendar(demo.began_at)
        start = max(demo.loaded_until, Calendar(now).midnight(company.FIRST_DAY))
        if start >= now:
            return
        users = {user.email: user for user in User.objects.filter(is_active=True)}
        # Someone who tries the demo may have merged, erased or deactivated people.
        senders = {member: users[member.email] for member in company.MEMBERS if member.email in users}
        for after, until in pairwise(_stops(start, now)):
            sent = [each for member, user in senders.items() for each in _send(member, user, after, until, calendar)]
            digest_waiting()
            _record_outcomes(sent)
            if is_new and until == now - (WATCHED_DAYS - 1) * DAY:
                setup.set_budgets()  # Not at the start, as a project exists only once it has usage.
            if now - until < WATCHED_DAYS * DAY:
                evaluate(until)
            progress((until - start) / (now - start))
        add_pull_requests(now)
        User.objects.bulk_update(senders.values(), ["last_sync_at"])
        update_devices(senders.values())
        demo.loaded_until = now
        demo.save()
        if is_new:
            month_end.load(users[company.ADMIN.email], now)
            raise_gap_alerts(now)
            with connection.cursor() as cursor:
                cursor.execute("ANALYZE")  # Or the first pages would be planned for empty tables.


def _begin(now: datetime) -> Demo:
    if User.objects.exists():
        raise ValidationError("This installation holds real data. Run `spendweb up --demo`, which keeps its own.")
    calendar = Calendar(now)
    setup.create_organisation(calendar, now)
    return Demo(began_at=now, loaded_until=calendar.midnight(company.FIRST_DAY))


def _stops(start: datetime, now: datetime) -> list[datetime]:
    days_ago = [*range(WATCHED_DAYS), *range(WATCHED_DAYS, (now - start).days - 6, 7)]
    return [start, *sorted(stop for days in days_ago if (stop := now - days * DAY) > start)]


def _send(member: Member, user: User, after: datetime, until: datetime, calendar: Calendar) -> list[Session]:
    if member is company.ASSISTANT:
        _store(user, programs.assistant_usage(after, until, calendar), Route.USAGE, until)
        return []
    sessions = _ended_between(after, until, member, calendar)
    if sessions:
        parts = (part for session in sessions for part in transcripts.parts_of(session))
        user.last_sync_at = min(until, max(session.ended_at for session in sessions) + timedelta(minutes=3))
        _store(user, parts, Route.FILE, user.last_sync_at)
        if member.sends_telemetry and calendar.day_of(until) >= TELEMETRY_DAY:
            _store(user, programs.telemetry(sessions, until), Route.OTLP, user.last_sync_at)
    if not member.is_silent_on(calendar.day_of(until)):
        user.last_sync_at = until  # A sync with nothing new.
    return sessions


def _record_outcomes(sessions: list[Session]) -> None:
    attempts = {session.id: session for session in sessions if session.task}
    for stored in AgentSession.objects.filter(key__in=attempts):
        attempt = attempts[stored.key]
        record_outcome(attempt.task, attempt.solved, [stored], attempt.ended_at)


def _ended_between(after: datetime, until: datetime, member: Member, calendar: Calendar) -> list[Session]:
    # A working day in another time zone reaches into the days beside it.
    days = range(calendar.day_of(after - DAY / 2), calendar.day_of(until) + 1)
    sessions = [session for day in days for session in sessions_on(day, member, calendar)]
    if member is company.FIXER and after < calendar.began_at <= until:
        sessions.append(runaway(calendar))
    return [session for session in sessions if after < session.ended_at <= until]


def _store(user: User, parts: Iterable[Part], route: str, at: datetime) -> None:
    store_upload(user.pk, parts, Skipped(), route=route, name="Made-up usage", now=at)
