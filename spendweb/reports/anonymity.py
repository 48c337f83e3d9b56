"""What holds while people are hidden: no figure may rest on fewer than five of them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import PermissionDenied

from spendweb.reports.figures import Figures, total
from spendweb.reports.spec import FOLDED, ReportQuery, Row
from spendweb.visibility import SMALLEST_GROUP, TooFewPeople, Viewer

__all__ = ["SMALLEST_GROUP", "TooFewPeople", "fold", "refuse_personal"]
PERSONAL_DIMENSIONS = {"user", "session", "subagent", "minute", "quarter_hour"}
TIMES = ("day", "week", "month")


@dataclass
class _Group:
    values: tuple[Any, ...]
    figures: Figures
    people: set[int]

    @property
    def is_small(self) -> bool:
        return 0 < len(self.people) < SMALLEST_GROUP


def refuse_personal(query: ReportQuery, viewer: Viewer) -> None:
    if {*query.group_by, *query.filters} & PERSONAL_DIMENSIONS:
        raise PermissionDenied("People are hidden here: only they see their own figures, sessions and requests.")
    # Two reports whose days start at different hours would give the hours between them.
    if not query.covers_whole_days(viewer.zone):
        raise PermissionDenied(f"People are hidden here, so reports cover whole days in {viewer.zone.key} only.")


def fold(rows: list[Row], group_by: tuple[str, ...], not_people: set[int]) -> list[Row]:
    """Sum rows that are also grouped by user into groups that hold no people or enough of them."""
    by_values: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in rows:
        by_values[tuple(row.group[name] for name in group_by)].append(row)
    groups = [
        _Group(values, total(row.figures for row in own), {row.group["user"] for row in own} - not_people)
        for values, own in by_values.items()
    ]
    if groups and _gather(groups, ()).is_small:
        raise TooFewPeople

    # Fold within each day first, so that a chart keeps its days where it can.
    by_time: dict[tuple[Any, ...], list[_Group]] = defaultdict(list)
    for group in groups:
        time = tuple(value if name in TIMES else FOLDED for name, value in zip(group_by, group.values, strict=True))
        by_time[time].append(group)
    groups = [group for time, own in by_time.items() for group in _fold_small(own, time)]
    groups = _fold_small(groups, (FOLDED,) * len(group_by))
    return [Row(dict(zip(group_by, group.values, strict=True)), group.figures) for group in groups]


def _fold_small(groups: list[_Group], values: tuple[Any, ...]) -> list[_Group]:
    small = [group for group in groups if group.is_small]
    if not small:
        return groups
    large = sorted((g for g in groups if g.people and not g.is_small), key=lambda g: (g.figures.tokens, str(g.values)))
    # A fold that is itself small would only rename the group, so it takes in the least of the others.
    if large and _gather(small, values).is_small:
        small.append(large.pop(0))
    return [*large, *(group for group in groups if not group.people), _gather(small, values)]


def _gather(groups: list[_Group], values: tuple[Any, ...]) -> _Group:
    return _Group(values, total(g.figures for g in groups), set().union(*(g.people for g in groups)))
