"""The jobs that move requests out of the figures and back: voiding, undoing a void, and accepting held requests."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from uuid import UUID

from django.db import connection
from django.db.models import F, Func, QuerySet, Value

from ingest.ledger.jobs import STEP_REQUESTS, advance
from ingest.ledger.lock import lock_people
from ingest.ledger.models import ExcludedRequest, Job, JobItem, Request, RequestColumns
from ingest.ledger.reprice import reprice_requests
from ingest.ledger.storing import COLUMNS
from ingest.ledger.tables import COUNTED, EXCLUDED

_VOID_IDS = ExcludedRequest._meta.get_field("void_ids")
_COLUMNS = ", ".join(COLUMNS)
EXCLUDE = f"""
WITH moved AS (DELETE FROM {COUNTED} WHERE id = ANY(%s) RETURNING *)
INSERT INTO {EXCLUDED} ({_COLUMNS}, void_ids, is_held) SELECT {_COLUMNS}, '{{}}', false FROM moved
"""
RESTORE = f"""
WITH moved AS (DELETE FROM {EXCLUDED} WHERE id = ANY(%s) AND void_ids = '{{}}' AND NOT is_held RETURNING *)
INSERT INTO {COUNTED} ({_COLUMNS}) SELECT {_COLUMNS} FROM moved
"""


def start_job(kind: Job.Kind, requests: Iterable[QuerySet[RequestColumns]], **arguments: object) -> Job:
    """A job for exactly the requests that these queries find now. Call it in a transaction."""
    job = Job.objects.create(kind=kind, arguments=arguments)
    with connection.cursor() as cursor:
        for found in requests:
            sql, values = found.values("pk").query.sql_with_params()
            cursor.execute(
                f"INSERT INTO ledger_jobitem (job_id, request_id) SELECT %s, * FROM ({sql}) r ON CONFLICT DO NOTHING",
                [job.pk, *values],
            )
            job.total += cursor.rowcount
    job.save(update_fields=["total"])
    return job


def void_step(job: Job) -> bool:
    void_id = job.arguments["void"]

    def void(ids: list[UUID]) -> None:
        with connection.cursor() as cursor:
            cursor.execute(EXCLUDE, [ids])
        others = ExcludedRequest.objects.filter(pk__in=ids).exclude(void_ids__contains=[void_id])
        others.update(void_ids=_with_void("array_append", void_id))

    return _step_through_items(job, void)


def accept_step(job: Job) -> bool:
    def accept(ids: list[UUID]) -> None:
        ExcludedRequest.objects.filter(pk__in=ids).update(is_held=False)
        _restore(ids)

    return _step_through_items(job, accept)


def undo_void_step(job: Job) -> bool:
    void_id = job.arguments["void"]
    if Job.objects.filter(kind=Job.Kind.VOID, arguments__void=void_id).exists():
        return False

    def undo(ids: list[UUID]) -> None:
        ExcludedRequest.objects.filter(pk__in=ids).update(void_ids=_with_void("array_remove", void_id))
        _restore(ids)

    voided = ExcludedRequest.objects.filter(void_ids__contains=[void_id])
    if ids := list(voided.values_list("pk", flat=True)[:STEP_REQUESTS]):
        _by_person(ids, undo)
        advance(job, len(ids))
    else:
        job.delete()
    return True


def _step_through_items(job: Job, work: Callable[[list[UUID]], None]) -> bool:
    """The work must do no harm if a crash makes it run twice."""
    items = JobItem.objects.filter(job_id=job.pk)
    if ids := list(items.order_by("request_id").values_list("request_id", flat=True)[:STEP_REQUESTS]):
        _by_person(ids, work)
        items.filter(request_id__lte=ids[-1]).delete()
        advance(job, len(ids))
    else:
        job.delete()
    return True


def _by_person(ids: list[UUID], work: Callable[[list[UUID]], None]) -> None:
    """Do the work on each person's share under that person's lock, and follow a request that changes owner."""
    while owners := _owners(ids):
        ids = []
        for user_id, own in owners.items():
            with lock_people([user_id]):
                now = _owners(own)
                work(now.pop(user_id, []))
            ids += [pk for moved in now.values() for pk in moved]


def _owners(ids: list[UUID]) -> dict[int, list[UUID]]:
    counted, excluded = (
        table.objects.filter(pk__in=ids).values_list("user", "pk") for table in (Request, ExcludedRequest)
    )
    owners = defaultdict[int, list[UUID]](list)
    for user_id, pk in counted.union(excluded, all=True) if ids else ():
        owners[user_id].append(pk)
    return owners


def _restore(ids: list[UUID]) -> None:
    """Prices and billing rules may have changed while they were out."""
    with connection.cursor() as cursor:
        cursor.execute(RESTORE, [ids])
    reprice_requests(Request.objects.filter(pk__in=ids).exclude(observed=b""))


def _with_void(function: str, void_id: int) -> Func:
    template = "%(function)s(%(expressions)s::bigint)"
    return Func(F("void_ids"), Value(void_id), function=function, template=template, output_field=_VOID_IDS)
