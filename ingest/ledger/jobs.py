"""Runs long work on the ledger in short steps, so that a crash loses one step and uploads wait for one at most."""

import logging
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from django.db import InterfaceError, OperationalError

from ingest.ledger.lock import only_worker
from ingest.ledger.models import Job

logger = logging.getLogger(__name__)

JOBS_LOCK = 0x4A4F4253
STEP_REQUESTS = 2000

Id = TypeVar("Id")
# It saves the job's progress, or deletes the job, with its work. It returns False if it must wait for something else.
Step = Callable[[Job], bool]


def run_jobs(steps: Mapping[str, Step], seconds: float | None = None) -> bool:
    """Give each job a step in turn, unless another worker is at it. Returns whether it ran out of time."""
    started = time.monotonic()
    with only_worker(JOBS_LOCK) as is_only:
        failed: set[int] = set()
        while is_only:
            ids = Job.objects.exclude(pk__in=failed).order_by("pk").values_list("pk", flat=True)
            if not any([_step(pk, steps, failed) for pk in ids]):  # noqa: C419
                break
            if seconds is not None and time.monotonic() - started > seconds:
                return True
    return False


def in_steps(ids: Sequence[Id]) -> Iterator[Sequence[Id]]:
    return (ids[start : start + STEP_REQUESTS] for start in range(0, len(ids), STEP_REQUESTS))


def advance(job: Job, count: int, **position: object) -> None:
    """Note a step's progress. Call it in the step's transaction."""
    job.done += count
    job.position |= position
    Job.objects.filter(pk=job.pk).update(done=job.done, total=job.total, position=job.position, error="")


def describe(error: Exception) -> str:
    """Log an error and say where it was. Its own text may quote the data, so that is left out."""
    logger.error("%s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}. The server's log has the details."


def _step(pk: int, steps: Mapping[str, Step], failed: set[int]) -> bool:
    job = Job.objects.filter(pk=pk).first()
    try:
        return job is not None and steps[job.kind](job)
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:  # The other jobs go on, and this one is tried again at the next sweep.
        failed.add(pk)
        Job.objects.filter(pk=pk).update(error=describe(error))
        return False
