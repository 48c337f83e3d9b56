"""Recording which sessions were attempts at which task, and how each ended."""

from collections.abc import Iterable
from datetime import datetime

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from ingest.ledger.models import AgentSession
from ingest.uploads.models import State, UploadChunk
from spendweb.insights.models import LONGEST_TASK_KEY, Attempt
from spendweb.visibility import Viewer


def open_to_outcomes(viewer: Viewer, *, is_admin: bool) -> QuerySet[AgentSession]:
    """The sessions whose outcome this viewer may record: their own, and for an admin all that are open to them."""
    sessions = AgentSession.objects.filter(viewer.owners()).defer("facts")
    return sessions if is_admin else sessions.filter(user=viewer.user_id)


def record_outcome(task: str, solved: bool, sessions: Iterable[AgentSession], now: datetime) -> None:
    """Recording a session for the same task again replaces its outcome."""
    _record(task, solved, {(session.user_id, session.key) for session in sessions}, now)


def record_by_keys(
    task: str, solved: bool, keys: list[str], user_id: int, sessions: QuerySet[AgentSession], now: datetime
) -> list[str]:
    """Returns the ids that are not known yet. They are accepted only while some of the sender's usage is waiting."""
    usage_waits = UploadChunk.objects.filter(
        user=user_id, state=State.WAITING
    ).exists()  # Asked first, as it may be processed meanwhile.
    found = _owners(keys, user_id, sessions)
    unknown = sorted(set(keys) - {key for _, key in found})
    if unknown and not usage_waits:
        raise ValidationError({"sessions": f"You have no agent session “{unknown[0]}”. Send its usage first."})
    _record(task, solved, found | {(user_id, key) for key in unknown}, now)
    return unknown


def forget_outcome(task: str, session: AgentSession) -> None:
    attempts_in(session).filter(task__iexact=task.strip()).delete()


def attempts_in(session: AgentSession) -> QuerySet[Attempt]:
    return Attempt.objects.filter(user=session.user_id, session_key=session.key).order_by("task")


def _owners(keys: list[str], user_id: int, sessions: QuerySet[AgentSession]) -> set[tuple[int, str]]:
    """Where several people have a session of one id, the sender's own is meant."""
    found = set(sessions.filter(key__in=keys).values_list("user", "key"))
    return {(owner, key) for owner, key in found if owner == user_id or (user_id, key) not in found}


@transaction.atomic
def _record(task: str, solved: bool, sessions: set[tuple[int, str]], now: datetime) -> None:
    task = task.strip()
    if not 0 < len(task) <= LONGEST_TASK_KEY:
        raise ValidationError({"task": f"A task's key has 1 to {LONGEST_TASK_KEY} characters."})
    for user_id, key in sorted(sessions):
        Attempt.objects.filter(user=user_id, session_key=key, task__iexact=task).exclude(task=task).delete()
        outcome = {"solved": solved, "recorded_at": now}
        Attempt.objects.update_or_create(user_id=user_id, session_key=key, task=task, defaults=outcome)
