"""Made-up pull requests for the branches on which the demo's people worked."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random

from ingest.ledger.models import QuarterHourRollup
from spendweb.insights.models import Attempt, PullRequestState
from spendweb.insights.pull_requests.events import Event, record_events

QUIET = timedelta(days=2)  # Work that resumes after this long is the branch's next pull request.
REVIEW = timedelta(hours=3)
ABANDONED_SHARE = 0.15
FIRST_NUMBER = 2001


def add_pull_requests(now: datetime) -> None:
    """Call it once the usage is in the ledger. A later call ends those that were open, and adds the new ones."""
    numbers: Counter[str] = Counter()
    events = []
    for _, last_at, repository, branch in sorted(_periods_of_work()):
        number = FIRST_NUMBER + numbers[repository]
        numbers[repository] += 1
        is_abandoned = Random(f"{repository}#{number}").random() < ABANDONED_SHARE
        ended = PullRequestState.CLOSED if is_abandoned else PullRequestState.MERGED
        state = ended if last_at + QUIET < now else PullRequestState.OPEN
        events.append(Event(repository, number, branch, state.value, last_at + REVIEW))
    record_events(events)


def _periods_of_work() -> Iterator[tuple[datetime, datetime, str, str]]:
    """Sessions with a recorded outcome stay out, so that the Tasks page shows both kinds of task."""
    usage = QuarterHourRollup.objects.filter(place__isnull=False).exclude(branch__in=("", "main"))
    usage = usage.exclude(session__key__in=Attempt.objects.values("session_key")).order_by("occurred_at")
    periods: dict[tuple[str, str], list[list[datetime]]] = defaultdict(list)
    for repository, branch, at in usage.values_list("place__project__key", "branch", "occurred_at"):
        own = periods[repository, branch]
        if not own or at - own[-1][1] > QUIET:
            own.append([at, at])
        own[-1][1] = at
    return ((first, last, *key) for key, own in periods.items() for first, last in own)
