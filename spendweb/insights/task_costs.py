"""Cost per solved task: all that the attempts used, failed ones included, divided by the tasks solved.

A merged pull request is a solved task, and a closed one is a failed task. Other tasks have recorded outcomes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from math import sqrt
from typing import Any, Literal

from django.db import connection

from spendweb.accounts.models import User
from spendweb.insights.pull_requests.attribution import Attribution
from spendweb.insights.pull_requests.costs import ALWAYS, PullRequestCost, costs, is_lower_bound
from spendweb.reports.dimensions import dimension
from spendweb.reports.figures import Figures, total
from spendweb.reports.filters import names_of
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.reports.wording import project
from spendweb.visibility import Viewer

Unit = Literal["usd", "tokens"]

UNITS: tuple[Unit, ...] = ("usd", "tokens")
GROUPINGS = ("model", "project", "team")
DEFAULT_DAYS = 90  # A week seldom holds enough tasks to tell two models apart.
Z_95 = 1.959964
# A task belongs to the range in which its last attempt began, and brings its earlier attempts along.
IN_RANGE = """
SELECT session_id, task, solved, first_at FROM (
    SELECT s.id AS session_id, task, solved, first_at, max(first_at) OVER (PARTITION BY lower(task)) AS latest
    FROM insights_attempt a JOIN ledger_agentsession s ON s.key = a.session_key AND s.user_id = a.user_id
    WHERE %(users)s::bigint[] IS NULL OR a.user_id = ANY(%(users)s)
) attempts WHERE latest >= %(start)s AND latest < %(end)s AND first_at IS NOT NULL ORDER BY first_at, session_id
"""


@dataclass(frozen=True)
class AttemptCost:
    """A pull request, or one session with a recorded outcome."""

    task: str
    solved: bool
    at: datetime
    groups: dict[str, Any]  # The model, project and team with most of its tokens.
    figures: Figures
    session: int | None = None
    pull_request: int | None = None

    @property
    def unit(self) -> Unit:
        """Dollars where most of it was paid per use: a task solved on a plan must not make the others look cheap."""
        metered = self.figures.measured_tokens + self.figures.estimated_tokens
        return "usd" if 2 * metered > self.figures.tokens else "tokens"


@dataclass(frozen=True)
class Score:
    label: str
    unit: Unit
    tasks: int
    solved: int
    attempts: int
    figures: Figures
    is_best_value: bool = False

    @property
    def per_solved(self) -> Decimal | None:
        """None where none was solved."""
        return amount_in(self.unit, self.figures) / self.solved if self.solved else None

    @property
    def at_least(self) -> bool:
        """Whether the true figure may be higher. Such a score is not ranked."""
        return is_lower_bound(self.figures) if self.unit == "usd" else bool(self.figures.uncounted_requests)

    @property
    def rate(self) -> float:
        return self.solved / self.tasks

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which also holds for few tasks and at rates of 0 and 1."""
        spread = Z_95 * sqrt(self.solved * (1 - self.rate) + Z_95**2 / 4)
        low, high = ((self.solved + Z_95**2 / 2 + side) / (self.tasks + Z_95**2) for side in (-spread, spread))
        return low if self.solved else 0.0, high if self.solved < self.tasks else 1.0


def amount_in(unit: Unit, figures: Figures) -> Decimal:
    return figures.spend_usd if unit == "usd" else Decimal(figures.tokens)


class Tasks:
    """The tasks of a range. A task is usually one person's, so those of hidden people are left out."""

    def __init__(self, query: ReportQuery, viewer: Viewer) -> None:
        filters = dict(viewer.restrict(query.filters))
        self.leaves_out_people = not viewer.sees_in_full(filters)
        if self.leaves_out_people:
            bots = User.objects.filter(is_bot=True).values_list("pk", flat=True)
            filters["user"] = [pk for pk in (viewer.user_id, *bots) if pk in filters.get("user", [pk])]
        models = filters.pop("model", None)  # An attempt is taken whole, with its calls to other models.
        query, self.attribution = replace(query, filters=filters), Attribution()

        pulls = costs(query, viewer, self.attribution)
        self.pull_requests = [cost for cost in pulls if models is None or _most(cost.rows, "model") in models]
        in_a_pull_request = {row.group["session"] for cost in pulls for row in cost.rows}
        recorded = [each for each in _recorded(query, viewer) if each.session not in in_a_pull_request]
        self.attempts = [
            *(_as_attempt(cost) for cost in self.pull_requests if cost.rows),
            *(each for each in recorded if models is None or each.groups["model"] in models),
        ]

    def scores(self, grouping: str, unit: Unit) -> list[Score]:
        """Cheapest first, and then those that cannot be ranked."""
        members: dict[Any, list[AttemptCost]] = defaultdict(list)
        for each in self.attempts:
            if each.unit == unit:
                members[each.groups[grouping]].append(each)
        names = names_of(dimension(grouping), members)
        scored = [score(names[value], own, unit) for value, own in members.items()]
        rivals = {(cost, each.rate) for each in scored if (cost := each.per_solved) is not None and not each.at_least}
        best = {own for own in rivals if not any(cost <= own[0] and rate >= own[1] for cost, rate in rivals - {own})}
        scored = [replace(s, is_best_value=not s.at_least and (s.per_solved, s.rate) in best) for s in scored]
        return sorted(scored, key=lambda s: (not s.solved, s.at_least, 0 if s.at_least else s.per_solved or 0, s.label))


def _as_attempt(cost: PullRequestCost) -> AttemptCost:
    pull = cost.pull_request
    assert pull.ended_at is not None
    groups = {name: _most(cost.rows, name) for name in ("model", "team")} | {
        "project": cost.project and cost.project.pk
    }
    task = f"{project(cost.project_name)}#{pull.number}"
    return AttemptCost(task, cost.is_merged, pull.ended_at, groups, cost.figures, pull_request=pull.pk)


def _recorded(query: ReportQuery, viewer: Viewer) -> list[AttemptCost]:
    filters = dict(query.filters)
    with connection.cursor() as cursor:
        users = list(filters["user"]) if "user" in filters else None
        cursor.execute(IN_RANGE, {"start": query.start, "end": query.end, "users": users})
        attempts = cursor.fetchall()
    filters["session"] = list({row[0] for row in attempts if row[0] in filters.get("session", row[:1])})
    usage: dict[int, list[Row]] = defaultdict(list)
    if filters["session"]:
        whole = ReportQuery.over(ALWAYS, query.zone, "session", *GROUPINGS, **filters)
        for row in run_report(whole, viewer, labels=False).rows:
            usage[row.group["session"]].append(row)
    return [
        AttemptCost(task, solved, at, {n: _most(rows, n) for n in GROUPINGS}, total(r.figures for r in rows), session)
        for session, task, solved, at in attempts
        if (rows := usage.get(session))
    ]


def _most(rows: list[Row], name: str) -> Any:
    tokens: Counter[Any] = Counter()
    for row in rows:
        tokens[row.group[name]] += row.figures.tokens
    return max(tokens, key=tokens.__getitem__, default=None)


def score(label: str, attempts: Sequence[AttemptCost], unit: Unit) -> Score:
    """A session that served several tasks is paid for once."""
    tasks = by_task(attempts)
    solved = sum(any(each.solved for each in own) for own in tasks)
    figures = total({(each.session, each.pull_request): each.figures for each in attempts}.values())
    return Score(label, unit, len(tasks), solved, len(attempts), figures)


def by_task(attempts: Iterable[AttemptCost]) -> list[list[AttemptCost]]:
    tasks: dict[object, list[AttemptCost]] = defaultdict(list)
    for each in attempts:
        tasks[each.pull_request or each.task.lower()].append(each)
    return list(tasks.values())
