"""Divides a month of people's usage into fixed cells, each of which rests on enough people.

While people are hidden, every report is a sum of whole cells, and so is the difference between two reports. The cells
do not depend on the reader, the range or the filters. docs/privacy.md describes the method.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from ingest.records import TOKEN_CLASSES
from spendweb.reports.columns import COLUMNS
from spendweb.reports.figures import Figures, total
from spendweb.reports.spec import POOLED, Row
from spendweb.visibility import Headcount

# Figures that are shown beside a whole, so that a reader can also work out the rest of that whole.
PARTS = {
    "exact_usd": "measured_usd",
    "metered_list_value_usd": "spend_usd",
    "subscription_unvalued_tokens": "subscription_tokens",
    "unknown_billing_tokens": "unpriced_tokens",
    "uncounted_requests": "requests",
}
TIMES = ("week", "day")

Group = list[Row]


def divide(rows: Group, order: Sequence[str], headcount: Headcount) -> list[Row] | None:
    """The cells of one cost type in one month, or None where too few people had it.

    Each row is one person's usage with one value of every dimension. `order` lists the dimensions to divide by.
    """
    divider = _Divider(rows, headcount)
    if not divider.is_enough(rows):
        return None
    return [Row(_labels(cell), _safe_figures(cell, headcount)) for cell in divider.divide(rows, order)]


class _Divider:
    def __init__(self, rows: Group, headcount: Headcount) -> None:
        self.headcount, column = headcount, COLUMNS[rows[0].group["column"]]
        # Only those who add to a figure count toward its people.
        self.adders = {
            id(row): row.group["person"] for row in rows if column.amount(row.figures) and row.figures.tokens
        }

    def is_enough(self, rows: Group) -> bool:
        return self.headcount.is_enough({self.adders[id(row)] for row in rows if id(row) in self.adders})

    def divide(self, rows: Group, order: Sequence[str]) -> list[Group]:
        """`rows` rest on enough people, and so does each group that comes back."""
        if not order:
            return [rows]
        groups, rest = _by(rows, order[0]), []
        if len(groups) == 1:
            return self.divide(rows, order[1:])
        cells = []
        for group in groups:
            if self.is_enough(group):
                cells += self.divide(group, order[1:])
                continue
            rest += group
            if order[0] in TIMES and self.is_enough(rest):  # Short days are pooled with as few others as will do.
                cells += self.divide(rest, order[1:])
                rest = []
        if self.is_enough(rest):
            return cells + self.divide(rest, order[1:])
        if rest:
            _join_nearest(rest, cells, order[1:] if order[0] in TIMES else order)
        return cells


def _by(rows: Group, name: str) -> list[Group]:
    groups: dict[Any, Group] = defaultdict(list)
    for row in rows:
        groups[row.group.get(name, "")].append(row)
    return [groups[value] for value in (sorted(groups) if name in TIMES else groups)]


def _join_nearest(rest: Group, cells: list[Group], order: Sequence[str]) -> None:
    """Add each day of what is left to a cell of the nearest day: the one that loses the least detail by it."""
    days = [_day(cell) for cell in cells]
    for piece in _by(rest, "day"):
        own = _labels(piece)
        distances = [(_monday(day) != own["week"], abs(day - own["day"])) for day in days]
        least = min(distances)
        nearest = [cell for cell, distance in zip(cells, distances, strict=True) if distance == least]
        min(nearest, key=lambda cell, own=own: _loss(cell, own, order)).extend(piece)  # type: ignore[misc]


def _loss(cell: Group, joining: dict[str, Any], order: Sequence[str]) -> tuple[list[bool], int]:
    labels = _labels(cell)
    lost = [labels.get(name, "") not in (POOLED, joining.get(name, "")) for name in order if name not in TIMES]
    return lost, sum(row.figures.tokens for row in cell)


def _day(cell: Group) -> date:
    """A cell counts on the day on which most of its people worked."""
    people = Counter(day for day, _ in {(row.group["day"], row.group["person"]) for row in cell})
    return max(sorted(people), key=people.__getitem__)


def _monday(day: date) -> date:
    return date.fromordinal(day.toordinal() - day.weekday())


def _labels(cell: Group) -> dict[str, Any]:
    """The value that all of a cell's usage has, or else POOLED. A tag that is left out is empty."""
    labels = {}
    for name in {name for row in cell for name in row.group} - {"person"}:
        values = {row.group.get(name, "") for row in cell}
        labels[name] = values.pop() if len(values) == 1 else POOLED
    day = _day(cell)
    return labels | {"day": day, "week": _monday(day)}


def _safe_figures(cell: Group, headcount: Headcount) -> Figures:
    """The cell's sums, less any detail that only a few of its people have."""

    def is_thin(amount: Callable[[Figures], Any]) -> bool:
        people = {row.group["person"] for row in cell if amount(row.figures)}
        return bool(people) and not headcount.is_enough(people)

    def thin(names: Iterable[str]) -> list[str]:
        return [name for name in names if getattr(figures, name) and is_thin(attrgetter(name))]

    figures = total(row.figures for row in cell)
    changes: dict[str, Any] = {}
    if rare := thin(TOKEN_CLASSES):
        common = next((name for name in TOKEN_CLASSES if getattr(figures, name) and name not in rare), "input")
        changes = dict.fromkeys(rare, 0) | {common: sum(getattr(figures, name) for name in {common, *rare})}
    for part, whole in PARTS.items():
        amount, limit = getattr(figures, part), getattr(figures, whole)
        if thin([part]):
            changes[part] = limit * 0
        elif amount and amount != limit and is_thin(_difference(whole, part)):
            changes[part] = limit
    for name in thin(("requests", "if_metered_usd", "subscription_list_value_usd")):
        changes[name] = getattr(figures, name) * 0
    if "subscription_list_value_usd" in changes:
        changes["subscription_unvalued_tokens"] = figures.subscription_tokens
    return replace(figures, **changes)


def _difference(whole: str, part: str) -> Callable[[Figures], Any]:
    return lambda figures: getattr(figures, whole) - getattr(figures, part)
