"""The jobs that merge and erase people's usage. Uploads that were acknowledged before are counted first."""

from django.contrib.auth import get_user_model
from django.db.models import Exists, Max, OuterRef, Sum

from ingest.ledger import erase_people
from ingest.ledger.jobs import STEP_REQUESTS, advance
from ingest.ledger.lock import write_for
from ingest.ledger.merge_people import move_some
from ingest.ledger.models import Job, PersonDayRollup
from ingest.uploads.models import State, Upload, UploadChunk


def follow_up(user_ids: set[int]) -> None:
    """Queue the job for each of these people who was merged or erased, also again after an upload that came late."""
    gone = get_user_model().objects.filter(pk__in=user_ids, is_erased=True).values_list("pk", "merge__into")
    for user_id, into_id in gone:
        last_chunk = UploadChunk.objects.aggregate(pk=Max("pk", default=0))["pk"]
        kind, into = (Job.Kind.MERGE, {"into": into_id, "last_chunk": last_chunk}) if into_id else (Job.Kind.ERASE, {})
        if not Job.objects.filter(kind=kind, arguments__user=user_id, position={}).exists():
            total = PersonDayRollup.objects.filter(user_id=user_id).aggregate(n=Sum("entries", default=0))["n"]
            Job.objects.create(kind=kind, arguments={"user": user_id, **into}, total=total)


def merge_step(job: Job) -> bool:
    former_id, into_id = job.arguments["user"], job.arguments["into"]

    def work() -> bool:
        earlier = UploadChunk.objects.filter(user_id=into_id, state=State.WAITING, pk__lte=job.arguments["last_chunk"])
        if _must_wait(former_id) or (not job.position and earlier.exists()):
            return False
        moved = move_some(former_id, into_id)
        if moved or _move_uploads(former_id, into_id):
            advance(job, moved, is_started=True)
        else:
            job.delete()
            follow_up({into_id})
        return True

    return write_for({former_id, into_id}, work)


def erase_step(job: Job) -> bool:
    user_id = job.arguments["user"]

    def work() -> bool:
        if _must_wait(user_id):
            return False
        if not job.position:
            erase_people.strip_sessions_and_places(user_id)
        stripped, after = erase_people.strip_requests(user_id, job.position.get("after", erase_people.START))
        if stripped or _delete_uploads(user_id):
            advance(job, stripped, after=after)
        else:
            job.delete()
        return True

    return write_for({user_id}, work)


def _must_wait(user_id: int) -> bool:
    return (
        UploadChunk.objects.filter(user_id=user_id, state=State.WAITING).exists()
        or Job.objects.filter(kind=Job.Kind.MERGE, arguments__into=user_id).exists()
    )


def _move_uploads(former_id: int, into_id: int) -> int:
    """Returns how many rows it moved. A chunk that arrives meanwhile stays, for `follow_up` to find."""
    chunks = UploadChunk.objects.filter(user_id=former_id).exclude(state=State.WAITING)
    uploads = Upload.objects.filter(user_id=former_id)
    return sum(
        rows.model.objects.filter(pk__in=rows.values("pk")[: 5 * STEP_REQUESTS]).update(user_id=into_id)
        for rows in (chunks, uploads)
    )


def _delete_uploads(user_id: int) -> int:
    """Returns how many rows it deleted. What their collector token sent for other people stays."""
    chunks = UploadChunk.objects.filter(user_id=user_id).exclude(state=State.WAITING)
    deleted, _ = UploadChunk.objects.filter(pk__in=chunks.values("pk")[: 5 * STEP_REQUESTS]).delete()
    uploads = Upload.objects.filter(user_id=user_id)
    empty = uploads.filter(~Exists(UploadChunk.objects.filter(upload=OuterRef("pk"))))
    deleted += Upload.objects.filter(pk__in=empty.values("pk")[:STEP_REQUESTS]).only("pk").delete()[0]
    return deleted or uploads.exclude(name="").update(name="")
