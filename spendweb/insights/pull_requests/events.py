"""Stores what an event says of a pull request. Events may repeat, and arrive in any order."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from django.core.exceptions import ValidationError
from django.db import connection, transaction

from ingest.ledger import projects
from ingest.sources.remotes import host_and_path
from spendweb.insights.models import PullRequestState
from spendweb.reports.periods import EARLIEST_DAY, LATEST_DAY

LONGEST_NAME_BYTES = 500
UNKNOWN_TIME = datetime(1970, 1, 1, tzinfo=UTC)

# A merge is final. Otherwise the later event wins, and at the same second a close beats an open.
UPSERT = """
    INSERT INTO insights_pullrequest AS stored
        (repository, fork, number, branch, default_branch, state, ended_at, updated_at, needs_split)
    VALUES (%(repository)s, %(fork)s, %(number)s, %(branch)s, %(default_branch)s, %(state)s, %(ended_at)s,
        %(updated_at)s, true)
    ON CONFLICT (repository, number) DO UPDATE SET
        branch = excluded.branch, state = excluded.state, ended_at = excluded.ended_at,
        updated_at = excluded.updated_at, needs_split = true,
        fork = coalesce(nullif(stored.fork, ''), excluded.fork),
        default_branch = coalesce(nullif(excluded.default_branch, ''), stored.default_branch)
    WHERE (excluded.state = 'merged', excluded.updated_at, excluded.state = 'closed')
        >= (stored.state = 'merged', stored.updated_at, stored.state = 'closed')
"""


@dataclass(frozen=True)
class Event:
    repository: str  # A git remote in any spelling, or a project's name.
    number: int
    branch: str
    state: str
    ended_at: datetime | None = None
    updated_at: datetime | None = None  # Without it, an open event never reopens a closed pull request.
    fork: str = ""
    default_branch: str = ""

    def __post_init__(self) -> None:
        for name in ("repository", "branch", "fork", "default_branch"):
            text = getattr(self, name)
            if "\0" in text or len(text.encode(errors="replace")) > LONGEST_NAME_BYTES:
                raise ValidationError(
                    f"The {name} of a pull request has at most {LONGEST_NAME_BYTES} bytes, and no NUL."
                )
        if not (self.repository.strip() and self.branch.strip() and 0 < self.number < 2**63):
            raise ValidationError("A pull request needs a project, a branch and a number above 0.")
        if self.state != PullRequestState.OPEN and self.ended_at is None:
            raise ValidationError(f"Pull request {self.number} is {self.state}, so it needs the time when it ended.")
        for at in filter(None, (self.ended_at, self.updated_at)):
            if at.tzinfo is None or not EARLIEST_DAY.year <= at.year < LATEST_DAY.year:
                raise ValidationError(f"Pull request {self.number} needs times like 2026-06-05T14:00:00Z.")


@transaction.atomic
def record_events(events: Iterable[Event]) -> None:
    keys: dict[str, str] = {"": ""}
    rows = []
    for event in events:
        for name in {event.repository, event.fork} - keys.keys():
            keys[name] = _repository_key(name.strip())
        repository, fork = keys[event.repository], keys[event.fork]
        ended_at = None if event.state == PullRequestState.OPEN else event.ended_at
        rows.append(
            asdict(event)
            | {"repository": repository, "fork": "" if fork == repository else fork}
            | {"branch": event.branch.strip().removeprefix("refs/heads/"), "ended_at": ended_at}
            | {"updated_at": event.updated_at or ended_at or UNKNOWN_TIME}
        )
    rows.sort(key=lambda row: (row["repository"], row["number"]))  # So that two imports cannot deadlock.
    with connection.cursor() as cursor:
        cursor.executemany(UPSERT, rows)


def _repository_key(name: str) -> str:
    """One spelling for a repository, whether it was named by a remote or by its project's name."""
    remote = host_and_path(name)
    if "." in remote.partition("/")[0]:
        return remote.lower()
    project = projects.find(name)
    return project.key if project else remote.lower() or name
