"""Every kind of long job, and the function that takes its next step."""

from ingest.ledger import exclusion
from ingest.ledger.jobs import Step, run_jobs
from ingest.ledger.models import Job
from ingest.uploads import people, recount, upgrade

STEPS: dict[str, Step] = {
    Job.Kind.UPGRADE: upgrade.upgrade_step,
    Job.Kind.RECOUNT: recount.recount_step,
    Job.Kind.VOID: exclusion.void_step,
    Job.Kind.UNDO_VOID: exclusion.undo_void_step,
    Job.Kind.ACCEPT: exclusion.accept_step,
    Job.Kind.MERGE: people.merge_step,
    Job.Kind.ERASE: people.erase_step,
}


def run_waiting_jobs(seconds: float | None = None) -> bool:
    """Work for about so long at most. Returns whether it ran out of time."""
    return run_jobs(STEPS, seconds)
