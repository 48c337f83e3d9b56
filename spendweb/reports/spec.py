"""A report as a value: what is asked, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum
from typing import Any
from zoneinfo import ZoneInfo

from spendweb.reports.dimensions import Detail, Dimension, dimension
from spendweb.reports.figures import Figures
from spendweb.reports.periods import ONE_DAY, BadQuery, Period, midnight
from spendweb.visibility import POOLED_USAGE_LEFT_OUT, Filters, approximate_cost_types, withheld_cost_types

Grouping = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """Rows to report on in place of the ledger's, such as findings or pull requests.

    `sql` selects `day`, in the organisation's zone, and the columns of the ledger's day rollup. It may add `session_id`
    and the columns of its own dimensions. Rows that differ in one of its own shared dimensions are never pooled.
    """

    sql: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    dimensions: tuple[Dimension, ...] = ()


@dataclass(frozen=True)
class ReportQuery:
    start: datetime
    end: datetime  # Exclusive. Any instants will do; whole days are fastest.
    zone: ZoneInfo
    group_by: Grouping = ()
    filters: Filters = field(default_factory=dict)
    # With a limit, rows are ranked by spend and then by tokens. The totals still cover every row.
    limit: int | None = None
    offset: int = 0
    # For speed, sum only these fields of Figures. The others must not be read, and rows are not ranked.
    only: tuple[str, ...] = ()
    table: Table | None = None

    def __post_init__(self) -> None:
        for each in self.dimensions:
            if each.is_time and each.name in self.filters:
                raise BadQuery(f"Usage cannot be filtered by {each.name}. Give a range of dates.")
            if self.table and each.detail > Detail.MODEL_DAY and each.name != "session":
                raise BadQuery(f"These figures cannot be grouped or filtered by {each.name}. Remove that filter.")
        if any(isinstance(values, str) for values in self.filters.values()):
            raise TypeError("A filter is a list of values.")
        if any("\0" in value for values in self.filters.values() for value in values if isinstance(value, str)):
            raise BadQuery("A filter cannot hold a NUL character.")

    @classmethod
    def over(cls, period: Period, zone: ZoneInfo, *group_by: str, **filters: Sequence[Any]) -> "ReportQuery":
        return cls(*period.bounds(zone), zone, group_by, filters)

    @property
    def own_dimensions(self) -> tuple[Dimension, ...]:
        return self.table.dimensions if self.table else ()

    def dimension(self, name: str) -> Dimension:
        return next((each for each in self.own_dimensions if each.name == name), None) or dimension(name)

    @property
    def dimensions(self) -> list[Dimension]:
        """Those that it groups or filters by."""
        return [self.dimension(name) for name in dict.fromkeys((*self.group_by, *self.filters))]

    @property
    def period(self) -> Period:
        """Its days, where it covers whole days."""
        return Period(self.start.astimezone(self.zone).date(), self.end.astimezone(self.zone).date() - ONE_DAY)

    def covers_whole_days(self, zone: ZoneInfo) -> bool:
        # In UTC, because equality within one zone goes by the wall clock, which is wrong across a clock change.
        return self.zone.key == zone.key and all(
            at.astimezone(UTC) == midnight(at.astimezone(zone).date(), zone).astimezone(UTC)
            for at in (self.start, self.end)
        )


class Pooled(Enum):
    """Stands for the value of a dimension in a row that pools groups of too few people."""

    POOLED = "Small groups"

    def __str__(self) -> str:
        return self.value


POOLED = Pooled.POOLED


@dataclass(slots=True)
class Row:
    group: dict[str, Any]  # By dimension: an id, a text, a date, None or POOLED.
    figures: Figures
    labels: dict[str, str] = field(default_factory=dict)  # By dimension: the value's name. A user's is the email.

    @property
    def is_pooled(self) -> bool:
        return POOLED in self.group.values()


@dataclass
class Report:
    rows: list[Row]  # In order of time, then by spend and tokens, largest first.
    totals: Figures
    row_count: int  # Before any limit.
    # The rest is set only while people are hidden.
    is_from_cells: bool = False
    is_partial: bool = False  # Usage pooled as "Small groups" may match the filters too, and is left out.
    withheld: frozenset[str] = frozenset()  # Cost types that too few people had in one of the months.
    approximate: frozenset[str] = frozenset()  # Cost types of which much is counted in a neighbouring week.

    @property
    def omissions(self) -> str:
        """What the figures leave out, in sentences."""
        sentences = [withheld_cost_types(self.withheld)] if self.withheld else []
        sentences += [approximate_cost_types(self.approximate)] if self.approximate else []
        return " ".join([*sentences, POOLED_USAGE_LEFT_OUT] if self.is_partial else sentences)
