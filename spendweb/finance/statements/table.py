"""A statement in whole cents. Every row, column and list of items adds up exactly."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from spendweb.cost_centres.models import UNALLOCATED
from spendweb.cost_centres.rules import BILLED_NOT_SEEN
from spendweb.finance.cents import apportion
from spendweb.finance.statements.content import Content, Entry, Kind, Line, Tokens
from spendweb.finance.statements.pooling import ADJUSTMENTS
from spendweb.reports.spec import POOLED

MONEY_COLUMNS = (*(kind.value for kind in Kind), ADJUSTMENTS)
NO_CENTS = Decimal("0.00")
_LAST_ROWS = [str(POOLED), UNALLOCATED, BILLED_NOT_SEEN]


@dataclass(frozen=True)
class TableRow:
    cost_centre: str
    usd: dict[str, Decimal]  # By money column. A column without lines is absent.
    subscription_tokens: int
    unpriced_tokens: int

    @property
    def total_usd(self) -> Decimal:
        return sum(self.usd.values(), NO_CENTS)


@dataclass(frozen=True)
class Table:
    content: Content
    rows: list[TableRow]
    totals: TableRow
    lines: list[Line]  # In cents, without those that round to nothing.

    @property
    def adjustments(self) -> list[Line]:
        return [line for line in self.lines if line.entry.month != self.content.month]

    @property
    def has_bills(self) -> bool:
        return Kind.BILLED_NOT_SEEN in (*self.totals.usd, *self.content.withheld)

    @property
    def is_whole(self) -> bool:
        """Whether no money is withheld."""
        return set(self.content.withheld).isdisjoint(MONEY_COLUMNS)


def cell_of(entry: Entry, content: Content) -> tuple[str, str]:
    """The row and the column that an entry counts in."""
    return entry.cost_centre, entry.kind.value if entry.month == content.month else ADJUSTMENTS


def table(content: Content) -> Table:
    exact: dict[tuple[str, str], dict[Entry, Decimal]] = defaultdict(dict)
    for line in content.lines:
        exact[cell_of(line.entry, content)][line.entry] = line.usd
    cells = apportion({cell: Decimal(sum(amounts.values())) for cell, amounts in exact.items()})
    cents = {entry: usd for cell, amounts in exact.items() for entry, usd in apportion(amounts, cells[cell]).items()}

    tokens = {each.cost_centre: each for each in content.tokens}
    rows = []
    for name in sorted({name for name, _ in cells} | tokens.keys(), key=_position):
        usd = {column: cells[name, column] for column in MONEY_COLUMNS if (name, column) in cells}
        beside = tokens.get(name, Tokens(name, 0, 0))
        rows.append(TableRow(name, usd, beside.subscription, beside.unpriced))
    used = [column for column in MONEY_COLUMNS if any(column in row.usd for row in rows)]
    totals = TableRow(
        "Total",
        {column: sum((row.usd.get(column, NO_CENTS) for row in rows), NO_CENTS) for column in used},
        sum(row.subscription_tokens for row in rows),
        sum(row.unpriced_tokens for row in rows),
    )
    return Table(content, rows, totals, [Line(entry, usd) for entry, usd in sorted(cents.items()) if usd])


def figures(row: TableRow, statement: Table) -> dict[str, str | int | None]:
    """A row as the API and the CSV file give it. What is withheld is None, never 0."""
    withheld = statement.content.withheld
    money = {
        f"{column}_usd": None if column in withheld and column not in row.usd else str(row.usd.get(column, NO_CENTS))
        for column in MONEY_COLUMNS
    }
    counts = {"subscription": row.subscription_tokens, "unpriced": row.unpriced_tokens}
    return {
        "cost_centre": row.cost_centre,
        **money,
        "total_usd": str(row.total_usd) if statement.is_whole else None,
        **{f"{name}_tokens": None if name in withheld and not count else count for name, count in counts.items()},
    }


def _position(name: str) -> tuple[int, str]:
    return _LAST_ROWS.index(name) if name in _LAST_ROWS else -1, name.casefold()
