"""Counts a source's kept uploads again after its reader has changed. The new results replace the old ones."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Count, Max, Q, QuerySet

from ingest.ledger.jobs import advance, describe
from ingest.ledger.lock import write_for
from ingest.ledger.models import Job
from ingest.ledger.write import write
from ingest.sources.registry import reader_versions
from ingest.uploads.digest import is_outage, packed_hashes, unpacked_hashes, write_what_fits
from ingest.uploads.models import ReaderVersion, State, UploadChunk
from ingest.uploads.parse import parse
from ingest.uploads.store import CHUNK_BYTES

STEP_CHUNKS = 200


@transaction.atomic
def recount_changed_sources() -> None:
    """Call it at every start, before anything is served."""
    stored = dict(ReaderVersion.objects.values_list("source", "version"))
    changed = {source: version for source, version in reader_versions().items() if version != stored.get(source, 1)}
    for source, version in changed.items():
        ReaderVersion.objects.update_or_create(source=source, defaults={"version": version})
    if changed:
        start_recount(changed)


def start_recount(sources: Iterable[str]) -> int:
    """Returns how many chunks the job will count."""
    names = sorted(sources)
    found = _kept(names).aggregate(total=Count("pk"), last=Max("pk"))
    if found["total"]:
        arguments = {"sources": names, "last": found["last"]}
        Job.objects.create(kind=Job.Kind.RECOUNT, arguments=arguments, total=found["total"])
    return found["total"]


def recount_step(job: Job) -> bool:
    """Oldest first, as they arrived. A crash repeats at most one step, which does no harm."""
    left = _kept(job.arguments["sources"]).filter(pk__gt=job.position.get("after", 0), pk__lte=job.arguments["last"])
    ids, size = [], 0
    for pk, chunk_size in left.order_by("pk").values_list("pk", "size")[:STEP_CHUNKS]:
        if size < CHUNK_BYTES:
            ids.append(pk)
            size += chunk_size
    if ids:
        _recount_or_split(ids)
        advance(job, len(ids), after=ids[-1])
    else:
        job.delete()
    return True


def _kept(sources: list[str]) -> QuerySet[UploadChunk]:
    of_sources = Q(*(Q(upload__sources__contains=source) for source in sources), _connector=Q.OR)
    return UploadChunk.objects.filter(of_sources, state=State.DONE, ignored_until=None)


def _recount_or_split(ids: list[int]) -> None:
    """A chunk that the new reader fails on keeps what it gave before, and its receipt says so."""
    chunks = UploadChunk.objects.filter(pk__in=ids)
    people = set(chunks.values_list("user_id", flat=True))
    try:
        write_for(people, lambda: _recount(chunks.filter(user_id__in=people, user__is_erased=False)))
    except Exception as error:
        if is_outage(error):
            raise
        if len(ids) == 1:
            chunks.update(error=f"It could not be recounted: {describe(error)}")
        else:
            _recount_or_split(ids[: len(ids) // 2])
            _recount_or_split(ids[len(ids) // 2 :])


def _recount(kept: QuerySet[UploadChunk]) -> None:
    chunks = list(kept.order_by("pk"))
    results = [parse(chunk) for chunk in chunks]
    for chunk, (parsed, _) in zip(chunks, results, strict=True):
        parsed.replaces = unpacked_hashes(chunk)
    if len(results) == 1:
        write_what_fits(*results[0])
    elif results:
        write([parsed for parsed, _ in results])
    for chunk, (parsed, skipped) in zip(chunks, results, strict=True):
        now = (packed_hashes(parsed), dict(skipped), "")
        if now != (chunk.links, chunk.skipped, chunk.error):
            chunk.links, chunk.skipped, chunk.error = now
            chunk.save(update_fields=["links", "skipped", "error"])
