"""An admin's corrections: which requests a void covers, making and undoing one, and accepting held requests."""

from datetime import datetime, time, timedelta, tzinfo
from functools import reduce
from operator import add
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, Q, QuerySet, Sum

from ingest.ledger import tables
from ingest.ledger.exclusion import start_job
from ingest.ledger.linked import LinkedRequests
from ingest.ledger.models import AgentSession, ExcludedRequest, Job, JobItem, Request, Void
from ingest.ledger.valuation import Valuer
from ingest.records import TOKEN_CLASSES
from ingest.uploads.digest import unpacked_hashes
from ingest.uploads.models import State, UploadChunk
from ingest.uploads.parse import parse
from spendweb.audit.log import record

FILTERS = ("upload_id", "user", "token_id", "session", "agent", "model", "first_day", "last_day", "only_held")
TOKENS = reduce(add, map(F, TOKEN_CLASSES))
MAX_REASON = 500
NO_FILTER = "Say which usage to void: an upload, or a person, access token, session, agent, model or dates."
NO_MATCH = "No usage matches. Check the filters and the dates."
STILL_WAITING = "This upload is still being counted. Try again in a moment."


def check(void: Void) -> None:
    if not any(getattr(void, name) for name in FILTERS):
        raise ValidationError(NO_FILTER)
    if not all(day is None or 1970 <= day.year < 2200 for day in (void.first_day, void.last_day)):
        raise ValidationError("Enter dates between 1970 and 2199.")
    if void.first_day and void.last_day and void.last_day < void.first_day:
        raise ValidationError("The last day cannot be before the first.")


def matching(void: Void, zone: tzinfo) -> tuple[QuerySet[Request], QuerySet[ExcludedRequest]]:
    """The requests that match now: those that count, and those that are held or voided already."""
    check(void)
    narrowed: dict[str, Any] = {"user": void.user_id, "token_id": void.token_id, "agent": void.agent}
    found = Q(**{name: value for name, value in narrowed.items() if value})
    if void.upload_id:
        found &= Q(pk__in=_brought_by(void.upload_id) or [UUID(int=0)])
    if void.session:
        found &= Q(session__in=AgentSession.objects.filter(key=void.session).values("pk"))
    if void.model:
        found &= Q(model__iexact=void.model) | Q(reported_model__iexact=void.model)
    if void.first_day:
        found &= Q(occurred_at__gte=datetime.combine(void.first_day, time(), zone))
    if void.last_day:
        found &= Q(occurred_at__lt=datetime.combine(void.last_day + timedelta(days=1), time(), zone))
    if void.only_held:
        return Request.objects.filter(pk=UUID(int=0)), ExcludedRequest.objects.filter(found, is_held=True)
    return Request.objects.filter(found), ExcludedRequest.objects.filter(found)


@transaction.atomic
def create(void: Void, zone: tzinfo, *, now: datetime, actor: Any, must_match: bool = True) -> Void:
    """Requests that another void covers already are covered by this one too, so undoing either leaves them out."""
    void.reason, void.created_at, void.created_by = void.reason.strip(), now, actor
    if not void.reason:
        raise ValidationError("Give a reason for voiding this usage.")
    counted, excluded = matching(void, zone)
    for requests in (counted, excluded.filter(void_ids=[])):
        sums = requests.aggregate(calls=Sum("requests", default=0), tokens=Sum(TOKENS, default=0))
        void.requests, void.tokens = void.requests + sums["calls"], void.tokens + sums["tokens"]
    void.save()
    if not start_job(Job.Kind.VOID, (counted, excluded), void=void.pk).total and must_match:
        raise ValidationError(NO_MATCH)
    record(actor, "usage", "void", void, after={"reason": void.reason, **_given(void)})
    return void


@transaction.atomic
def undo(void: Void, *, now: datetime, actor: Any) -> None:
    if not Void.objects.filter(pk=void.pk, undone_at=None).update(undone_at=now):
        return
    voiding = Job.objects.filter(kind=Job.Kind.VOID, arguments__void=void.pk)
    JobItem.objects.filter(job_id__in=voiding.values("pk")).delete()
    total = ExcludedRequest.objects.filter(void_ids__contains=[void.pk]).count()
    Job.objects.create(kind=Job.Kind.UNDO_VOID, arguments={"void": void.pk}, total=total)
    record(actor, "usage", "undo void", void, before={"reason": void.reason})


@transaction.atomic
def accept(filters: Void, zone: tzinfo, *, actor: Any) -> None:
    """Count the held requests that such a void would match."""
    filters.only_held = True
    _, held = matching(filters, zone)
    count = start_job(Job.Kind.ACCEPT, [held.filter(void_ids=[])]).total
    if not count:
        raise ValidationError("No held request matches. Check the filters.")
    record(actor, "usage", "accept held requests", "Held usage", after={"requests": count, **_given(filters)})


def _given(void: Void) -> dict[str, object]:
    return {name: getattr(void, name) for name in FILTERS if getattr(void, name)}


def _brought_by(upload_id: UUID) -> list[UUID]:
    """The requests that the upload added or changed. Those that it only repeated belong to an earlier upload."""
    chunks = UploadChunk.objects.filter(upload_id=upload_id)
    if chunks.filter(state=State.WAITING).exists():
        raise ValidationError(STILL_WAITING)
    ids = set()
    for chunk in chunks.filter(state=State.DONE).iterator(1):
        linked, hashes, sessions = LinkedRequests(Valuer.current()), set(unpacked_hashes(chunk)), set[str]()
        if chunk.body:
            parsed, _ = parse(chunk)
            hashes.update(*(each.hashes for each in parsed.incoming))
            sessions = {total.session for total in parsed.totals}
        linked.load(hashes)
        remainders = tables.remainders_in(AgentSession.objects.filter(key__in=sessions).values_list("pk", flat=True))
        for row in (*linked.rows.values(), *remainders):
            if any(origin.first_chunk_id == chunk.pk for _, origin in row.seen):
                ids.add(UUID(bytes=row.header.id))
    return list(ids)
