"""The long part of the upgrade from format version 1. It runs in the background, while uploads are counted."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from django.db import connection
from django.db.models import Min, Q, Sum

from ingest.ledger import projects, tables
from ingest.ledger.jobs import STEP_REQUESTS, advance
from ingest.ledger.lock import ledger_write, lock_people, write_for
from ingest.ledger.models import AgentSession, Job, PersonDayRollup, Project, QuarterHourRollup, Request, RunningTotal
from ingest.ledger.rollups import REQUESTS, refill_quarter_hours
from ingest.ledger.totals import refresh_remainders
from ingest.ledger.valuation import Valuer
from ingest.ledger.write import derive_again
from ingest.sources.remotes import project_key
from ingest.uploads.models import UploadChunk
from pricing.book.models import Repricing

STEP_SESSIONS = 50
STEP_DAYS = timedelta(days=3)

# Format version 1 did not note whether a collector had named a person. These accounts can hold nothing else.
COLLECTORS = """
SELECT u.id FROM accounts_user u JOIN accounts_token t ON t.user_id = u.id
GROUP BY u.id HAVING bool_and(t.is_collector) OR (u.is_bot AND bool_or(t.is_collector))
"""
# Their observations are still uncompressed, and name both kinds of billing.
CANCELLED = f"""
SELECT uuid_send(id) FROM {REQUESTS} WHERE user_id = %s AND occurred_at >= %s AND occurred_at < %s
    AND declared = 'unknown' AND position('metered' IN observed) > 0 AND position('subscription' IN observed) > 0
"""


def upgrade_step(job: Job) -> bool:
    """Each stage returns whether it has more to do, and is safe to repeat."""
    stage = job.position.get("stage", 0)
    job.total = job.total or PersonDayRollup.objects.aggregate(n=Sum("entries", default=0))["n"]
    if stage == len(STAGES):
        job.delete()
    elif not STAGES[stage](job):
        job.position = {}
        advance(job, 0, stage=stage + 1)
    return True


def _unify_remotes(job: Job) -> bool:
    """Projects whose remotes differ only in letter case, or by Bitbucket's /scm/, become one."""
    for pk, key in Project.objects.order_by("pk").values_list("pk", "key"):
        if (unified := project_key(key)) != key:
            with ledger_write():
                both = list(Project.objects.filter(Q(pk=pk) | Q(key=unified)).order_by("-pk"))
                unmerged = [project for project in both if not project.merged_into_id]
                if len(both) == 1:
                    Project.objects.filter(pk=pk).update(key=unified)
                elif len({project.merged_into_id or project.pk for project in both}) > 1 and unmerged:
                    projects.merge(unmerged[0], next(project for project in both if project != unmerged[0]))
    return False


def _build_indexes(job: Job) -> bool:
    concurrently = not connection.in_atomic_block
    with connection.schema_editor(atomic=False) as editor, connection.cursor() as cursor:
        for index in Request._meta.indexes:
            cursor.execute("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(%s)", [index.name])
            if cursor.fetchone() != (True,):  # A build that was killed leaves an invalid index.
                editor.remove_index(Request, index, concurrently=concurrently)  # type: ignore[call-arg]
                editor.add_index(Request, index, concurrently=concurrently)  # type: ignore[call-arg]
        cursor.execute(f"DROP INDEX {'CONCURRENTLY' if concurrently else ''} IF EXISTS request_session")
    return False


def _collectors() -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(COLLECTORS)
        return [pk for (pk,) in cursor.fetchall()]


def _mark_collected_uploads(job: Job) -> bool:
    for user_id in _collectors():
        chunks = UploadChunk.objects.filter(user_id=user_id, is_unclaimed=False).values("pk")[: 5 * STEP_REQUESTS]
        with lock_people([user_id]):
            if UploadChunk.objects.filter(pk__in=chunks).update(is_unclaimed=True):
                return True
    return False


def _upgrade_requests(job: Job) -> bool:
    """A few days of one person: rollups by branch, a collector's unnamed usage, and declarations that cancelled."""
    user_id, after = job.position.get("user", 0), job.position.get("after")
    later = QuarterHourRollup.objects.filter(user_id=user_id, **({"occurred_at__gte": after} if after else {}))
    start = later.aggregate(at=Min("occurred_at"))["at"]
    if start is None:
        next_id = QuarterHourRollup.objects.filter(user_id__gt=user_id).aggregate(pk=Min("user_id"))["pk"]
        advance(job, 0, user=next_id or user_id, after=None)
        return next_id is not None
    end = start + STEP_DAYS

    def work() -> None:
        count = refill_quarter_hours(user_id, start, end)
        if user_id in _collectors():
            own = Request.objects.filter(user_id=user_id, occurred_at__gte=start, occurred_at__lt=end)
            own.update(is_unclaimed=True)
        with connection.cursor() as cursor:
            cursor.execute(CANCELLED, [user_id, start, end])
            if ids := [pk for (pk,) in cursor.fetchall()]:
                derive_again(tables.with_ids(ids), {user_id})
        advance(job, count, after=datetime.isoformat(end.astimezone(UTC)))

    write_for({user_id}, work)
    return True


def _mark_collected_sessions(job: Job) -> bool:
    for user_id in _collectors():
        with lock_people([user_id]):
            AgentSession.objects.filter(user_id=user_id).update(is_unclaimed=True)
    return False


def _date_remainders(job: Job) -> bool:
    """Format version 1 dated all of a session's remainder at its latest total."""
    totals = RunningTotal.objects.filter(session_id__gt=job.position.get("after", 0)).order_by("session_id")
    ids = list(totals.values_list("session_id", flat=True).distinct()[:STEP_SESSIONS])
    if ids:
        people = set(AgentSession.objects.filter(pk__in=ids).values_list("user_id", flat=True))
        write_for(people, lambda: refresh_remainders(set(), set(ids), Valuer.current(), set(people)))
        advance(job, 0, after=ids[-1])
    return bool(ids)


def _reprice(job: Job) -> bool:
    """An exact charge now shows that a request is pay per use, and a price that may be wrong makes it estimated."""
    Repricing.objects.get_or_create(cause="The upgrade")
    return False


STAGES: tuple[Callable[[Job], bool], ...] = (
    _unify_remotes,
    _build_indexes,
    _mark_collected_uploads,
    _upgrade_requests,
    _mark_collected_sessions,
    _date_remainders,
    _reprice,
)
