"""Which usage belongs to which pull request.

The ends of a branch's pull requests divide its time into spans that do not overlap, so no request counts for two.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection

from ingest.ledger import projects
from spendweb.insights.models import PullRequest
from spendweb.reports.dimensions import Dimension, Privacy
from spendweb.reports.spec import Table

USUAL_DEFAULT_BRANCHES = ["main", "master"]

# A branch in a fork is worked on under the fork's remote or under the repository's, so it claims both. But a fork's
# default branch must not claim the repository's.
SPANS = """
    WITH repository (name, project_id) AS (SELECT * FROM unnest(%(names)s::text[], %(projects)s::bigint[])),
    claim AS (
        SELECT pull.*, project_id FROM insights_pullrequest pull JOIN repository ON name = pull.fork
        UNION ALL
        SELECT pull.*, project_id FROM insights_pullrequest pull JOIN repository ON name = pull.repository
        WHERE fork = '' OR branch <> ALL(%(usual_defaults)s::text[] || default_branch)
    ),
    span AS (
        SELECT id, number, state, project_id, branch, coalesce(ended_at, 'infinity') AS until,
            lag(coalesce(ended_at, 'infinity')) OVER (PARTITION BY project_id, branch ORDER BY ended_at, number, id)
                AS since
        FROM claim
    )
"""
# Work on the default branch belongs to the branch that its session then moved to, as of that move.
USAGE = f"""{SPANS}
    SELECT usage.*, work.branch AS work_branch, span.id AS pull_request_id
    FROM insights_branchusage usage
    LEFT JOIN ledger_place own_place ON own_place.id = usage.place_id
    LEFT JOIN (SELECT DISTINCT project_id, default_branch FROM claim WHERE default_branch <> '') known
        ON known.project_id = own_place.project_id AND known.default_branch = usage.branch
    CROSS JOIN LATERAL (
        SELECT moved_at IS NOT NULL
            AND (usage.branch = ANY(%(usual_defaults)s) OR known.project_id IS NOT NULL) AS moved
    ) move
    CROSS JOIN LATERAL (
        SELECT CASE WHEN moved THEN next_branch ELSE usage.branch END AS branch,
            CASE WHEN moved THEN moved_at ELSE first_at END AS at
    ) work
    LEFT JOIN span ON span.project_id = own_place.project_id AND span.branch = work.branch
        AND work.at > coalesce(span.since, '-infinity') AND work.at <= span.until
"""
ON_BRANCHES = "WHERE usage.branch = ANY(%(branches)s) OR usage.next_branch = ANY(%(branches)s)"
DIMENSIONS = (
    Dimension("pull_request", "Pull request", "u.pull_request_id", Privacy.PERSONAL),
    Dimension("work_branch", "Branch", "u.work_branch", Privacy.PERSONAL),
)


class Span(NamedTuple):
    pull_request_id: int
    number: int
    state: str
    since: datetime | None
    ended_at: datetime | None


class Attribution:
    """Repositories are matched to projects when it is made, so it follows merges and mapping rules."""

    def __init__(self) -> None:
        pairs = PullRequest.objects.values_list("repository", "fork").distinct()
        found = {name: projects.find(name) for name in {name for pair in pairs for name in pair if name}}
        self.projects = {name: project for name, project in found.items() if project}
        self._parameters: dict[str, Any] = {
            "names": list(self.projects),
            "projects": [project.pk for project in self.projects.values()],
            "usual_defaults": USUAL_DEFAULT_BRANCHES,
        }

    def table(self, branches: Iterable[str] | None = None) -> Table:
        """All usage, each row with its pull request or none. Naming the branches of interest makes it faster."""
        if branches is None:
            return Table(USAGE, self._parameters, DIMENSIONS)
        return Table(USAGE + ON_BRANCHES, self._parameters | {"branches": list(branches)}, DIMENSIONS)

    def latest_span(self, project_id: int, branch: str) -> Span | None:
        sql = f"""{SPANS} SELECT id, number, state, since, nullif(until, 'infinity') FROM span
            WHERE project_id = %(project)s AND branch = %(branch)s AND since IS DISTINCT FROM until
            ORDER BY until DESC LIMIT 1"""
        with connection.cursor() as cursor:
            cursor.execute(sql, self._parameters | {"project": project_id, "branch": branch})
            row = cursor.fetchone()
        return Span(*row) if row else None
