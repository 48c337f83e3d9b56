"""A statement's files, as streams."""

from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain, islice

from defusedcsv import csv

from spendweb.finance.statements import focus
from spendweb.finance.statements.table import Table, figures
from spendweb.reports.query import Row

FORMATS = ("csv", "focus")
ROWS_PER_CHUNK = 500


def file(file_format: str, statement: Table, usage: list[Row]) -> Iterator[bytes]:
    if file_format == "focus":
        return _chunks(chain([focus.COLUMNS], focus.rows(statement, usage)))
    # No row of totals, so that summing a column in a spreadsheet gives the right answer.
    month = f"{statement.content.month:%Y-%m}"
    headings = ["month", *figures(statement.totals, statement)]
    rows = ([month, *figures(row, statement).values()] for row in statement.rows)
    return chain(["\ufeff".encode()], _chunks([headings, *rows]))  # Without the mark, Excel misreads UTF-8.


def _chunks(rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    remaining = iter(rows)
    while batch := list(islice(remaining, ROWS_PER_CHUNK)):
        text = StringIO()
        csv.writer(text).writerows(batch)
        yield text.getvalue().encode()
