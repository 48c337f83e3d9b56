"""What the pull requests that ended in a range cost, and what one branch has cost so far."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from msgspec.structs import astuple

from ingest.ledger.models import Project
from spendweb.insights.models import PullRequest, PullRequestState
from spendweb.insights.pull_requests.attribution import Attribution
from spendweb.insights.stored import over
from spendweb.reports.figures import Figures, total
from spendweb.reports.periods import EARLIEST_DAY, LATEST_DAY, Period
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.visibility import Filters, Viewer

ALWAYS = Period(EARLIEST_DAY, LATEST_DAY)


def is_lower_bound(figures: Figures) -> bool:
    """Whether its dollars must be called "at least"."""
    return bool(figures.unpriced_tokens or figures.uncounted_requests)


@dataclass(frozen=True)
class PullRequestCost:
    pull_request: PullRequest
    project: Project | None
    rows: list[Row]  # By session, user, team and model. None at all if no agent is known to have worked on it.

    @cached_property
    def figures(self) -> Figures:
        return total(row.figures for row in self.rows)

    @property
    def is_merged(self) -> bool:
        return self.pull_request.state == PullRequestState.MERGED

    @property
    def project_name(self) -> str:
        return self.project.name if self.project else self.pull_request.repository


@dataclass(frozen=True)
class Summary:
    """Pull requests without usage are in no figure, because nothing shows that an agent worked on them."""

    merged: int
    closed: int
    without_usage: int
    figures: Figures
    abandoned: Figures | None  # None where it is withheld.

    @classmethod
    def of(cls, costs: Sequence[PullRequestCost]) -> "Summary":
        used = [cost for cost in costs if cost.rows]
        closed = [cost.figures for cost in used if not cost.is_merged]
        everything = total(cost.figures for cost in used)
        return cls(len(used) - len(closed), len(closed), len(costs) - len(used), everything, total(closed))

    @property
    def per_merged(self) -> Figures | None:
        """With the abandoned ones included. Counts are rounded up, so that a little unpriced usage still shows."""
        if not self.merged:
            return None
        shares = (
            round(value / self.merged, 10) if isinstance(value, Decimal) else -(-value // self.merged)
            for value in astuple(self.figures)
        )
        return Figures(*shares)  # type: ignore[arg-type]


def costs(query: ReportQuery, viewer: Viewer, attribution: Attribution) -> list[PullRequestCost]:
    """Each has all of its usage that fits the query's filters, from whatever day. The most expensive comes first.

    Raises PermissionDenied if that could be a hidden person's usage.
    """
    pulls = PullRequest.objects.filter(ended_at__gte=query.start, ended_at__lt=query.end).in_bulk()
    whole = ReportQuery.over(ALWAYS, query.zone, **query.filters)
    table = attribution.table({pull.branch for pull in pulls.values()})
    whole = over(table, whole, "pull_request", "session", "user", "team", "model", pull_request=list(pulls))
    rows: dict[int, list[Row]] = defaultdict(list)
    for row in run_report(whole, viewer, labels=False).rows:
        rows[row.group["pull_request"]].append(row)
    found = [PullRequestCost(pull, attribution.projects.get(pull.repository), rows[pk]) for pk, pull in pulls.items()]
    if viewer.restrict(query.filters):
        found = [cost for cost in found if cost.rows]
    return sorted(found, key=lambda cost: (-cost.figures.spend_usd, -cost.figures.tokens, cost.pull_request.pk))


def outside_pull_requests(query: ReportQuery, viewer: Viewer, attribution: Attribution) -> tuple[Figures, Figures]:
    """The range's usage that belongs to no pull request, not even an open one, and all of the range's usage."""
    report = run_report(over(attribution.table(), query, "pull_request"), viewer, labels=False)
    return total(row.figures for row in report.rows if row.group["pull_request"] is None), report.totals


@dataclass(frozen=True)
class BranchCost:
    figures: Figures = Figures()  # noqa: RUF009  It is frozen.
    by_model: Sequence[Row] = ()
    number: int | None = None
    state: str | None = None
    since: datetime | None = None


def branch_cost(project: Project, branch: str, filters: Filters, viewer: Viewer) -> BranchCost:
    """Its open pull request, else its usage since the last one ended, else that last one."""
    attribution = Attribution()
    span = attribution.latest_span(project.pk, branch)

    def cost_of(**which: list[Any]) -> BranchCost:
        query = over(attribution.table([branch]), ReportQuery.over(ALWAYS, viewer.zone, **filters), "model", **which)
        report = run_report(query, viewer, labels=False)
        return BranchCost(report.totals, report.rows)

    if span is None or span.ended_at:
        since_then = cost_of(pull_request=[None], project=[project.pk], work_branch=[branch])
        if span is None or since_then.by_model:
            return replace(since_then, since=span and span.ended_at)
    return replace(cost_of(pull_request=[span.pull_request_id]), number=span.number, state=span.state, since=span.since)
