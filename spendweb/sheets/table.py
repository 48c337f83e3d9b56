"""Finds the table in a CSV file and reads its cells. Every error names the line, the column and the value."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from decimal import Decimal
from functools import cached_property
from itertools import chain, islice
from typing import TypeVar

from spendweb.sheets import dates, numbers

MAX_BYTES = 2 * 2**20
MAX_ROWS = 10_000
MAX_TITLE_ROWS = 30
MAX_HEAD_BYTES = 2**17  # The header row must lie within these.
SAMPLE_ROWS = 1000
SAVE_AS_CSV = "Save it from the spreadsheet as “CSV UTF-8”."
EXCEL_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .xls
TOTAL_LABEL = re.compile(r"\b((sub)?totals?|sum|count)\b", re.IGNORECASE)
SEPARATORS = ",;\t|"
BLANKS = {"", "-", "–", "—", "n/a", "#n/a", "null"}
FLAGS = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0"), False)

Value = TypeVar("Value")


class SheetError(ValueError):
    """The file or one of its cells cannot be read. The message is for the person who sent it."""


@dataclass
class Sheet:
    separator: str
    columns: list[str]  # The known columns that the file has.
    ignored_columns: list[str]  # The other headings. Show them, as one may be a misspelling.
    rows: list["Row"] = field(default_factory=list)

    @cached_property
    def decimal_mark(self) -> str | None:
        marks = self._clues(numbers.mark_shown_by)
        if not marks and self.separator == ",":
            # A spreadsheet separates by commas only where the decimal mark is a point.
            cells = (cell for row in self.rows for cell in row.cells.values())
            return None if any(re.fullmatch(r"\D{0,4}\d+,\d+\D{0,4}", cell) for cell in cells) else "."
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def day_first(self) -> bool | None:
        orders = self._clues(dates.day_first_shown_by)
        return orders.pop() if len(orders) == 1 else None

    def _clues(self, shown_by: Callable[[str], Value | None]) -> set[Value]:
        return {clue for row in self.rows for cell in row.cells.values() if (clue := shown_by(cell)) is not None}


@dataclass
class Row:
    """An empty cell and an absent column both read as "" or None."""

    sheet: Sheet = field(repr=False, compare=False)
    line: int
    cells: dict[str, str]

    def error(self, column: str, problem: str) -> SheetError:
        """For the caller's own rules too: `row.error("model", "is not known")`."""
        cell = self.cells.get(column, "")
        shown = f"“{cell[:60]}{'…' * (len(cell) > 60)}”" if cell else "the empty cell"
        return SheetError(f"Line {self.line}, column {column}: {shown} {problem}.")

    def text(self, column: str, max_length: int = 200) -> str:
        cell = self.cells.get(column, "")
        if len(cell) > max_length:
            raise self.error(column, f"is longer than {max_length} characters")
        return "" if cell.lower() in BLANKS else cell

    def decimal(self, column: str) -> Decimal | None:
        return self._parsed(column, lambda text: numbers.parse(text, self.sheet.decimal_mark))

    def day(self, column: str) -> date | None:
        return self._parsed(column, lambda text: dates.parse(text, self.sheet.day_first).date())

    def moment(self, column: str, zone: tzinfo) -> datetime | None:
        """A date alone is its midnight. `zone` applies where the cell gives no offset."""
        found = self._parsed(column, lambda text: dates.parse(text, self.sheet.day_first))
        return found and found.replace(tzinfo=found.tzinfo or zone)

    def choice(self, column: str, options: Mapping[str, Value]) -> Value | None:
        """The option that the cell names, whatever its letter case, spaces and dashes."""
        if not (text := self.text(column)):
            return None
        for name, option in options.items():
            if _key(name) == _key(text):
                return option
        raise self.error(column, f"is not one of: {', '.join(options)}")

    def flag(self, column: str) -> bool | None:
        return self.choice(column, FLAGS)

    def _parsed(self, column: str, parse: Callable[[str], Value]) -> Value | None:
        text = self.text(column)
        try:
            return parse(text) if text else None
        except ValueError as error:
            raise self.error(column, str(error)) from None


def read_sheet(
    data: bytes,
    columns: Mapping[str, Iterable[str]],
    required: Sequence[str],
    *,
    max_bytes: int = MAX_BYTES,
    max_rows: int = MAX_ROWS,
) -> Sheet:
    """`columns` maps each column's name to the other headings that it goes by."""
    if len(data) > max_bytes:
        raise SheetError(f"The file is larger than {max_bytes // 2**20} MB. Split it.")
    sheet, rows = _open(data, columns, required)
    sheet.rows.extend(islice(rows, max_rows + 1))
    if len(sheet.rows) > max_rows:
        raise SheetError(f"The file has more than {max_rows:,} rows. Split it.")
    if not sheet.rows:
        raise SheetError("The file has a header and no rows.")
    return sheet


def stream_rows(data: bytes, columns: Mapping[str, Iterable[str]], required: Sequence[str]) -> Iterator[Row]:
    """`read_sheet` for a large file, one row at a time. Its first rows show its decimal mark and its order of dates."""
    sheet, rows = _open(data, columns, required)
    sheet.rows.extend(islice(rows, SAMPLE_ROWS))
    return chain(sheet.rows, rows)


def find_columns(data: bytes, columns: Mapping[str, Iterable[str]]) -> set[str]:
    """The known columns in the file's header row. It reads only the start, to tell one kind of file from another."""
    names = _names_by_heading(columns)
    _, _, headings = _find_header(data, names, ())
    return {names[key] for heading in headings if (key := _key(heading)) in names}


def _open(data: bytes, columns: Mapping[str, Iterable[str]], required: Sequence[str]) -> tuple[Sheet, Iterator[Row]]:
    if data.startswith(EXCEL_SIGNATURES):
        raise SheetError(f"This is an Excel file. {SAVE_AS_CSV}")
    if b"\0" in data:
        raise SheetError(f"The file is not UTF-8 text. {SAVE_AS_CSV}")
    names = _names_by_heading(columns)
    separator, header_line, headings = _find_header(data, names, required)
    known = [names.get(_key(heading)) for heading in headings]
    if twice := next((column for column in columns if known.count(column) > 1), None):
        raise SheetError(f"Line {header_line} has more than one {twice} column. Remove or rename one.")
    ignored = [heading for heading, column in zip(headings, known, strict=True) if heading and not column]
    sheet = Sheet(separator, [column for column in known if column], ignored)

    def rows() -> Iterator[Row]:
        for line, cells in _records(data, separator, strict=True):
            is_comment = cells[0].startswith("#") and not any(cells[1:])
            if line <= header_line or cells == headings or is_comment:
                continue
            if any(cells[len(headings) :]):
                raise SheetError(f"Line {line} has more cells than the header. Quote values that hold “{separator}”.")
            row = Row(sheet, line, {name: cell for name, cell in zip(known, cells, strict=False) if name})
            if not _is_total(cells, [row.cells.get(column, "") for column in required]):
                yield row

    return sheet, rows()


def _names_by_heading(columns: Mapping[str, Iterable[str]]) -> dict[str, str]:
    return {_key(heading): column for column, others in columns.items() for heading in (column, *others)}


def _is_total(cells: list[str], required_cells: list[str]) -> bool:
    """A row that starts with a label such as "Total", and that has no real value in one of the required columns."""
    label = next(filter(None, cells))
    if not TOTAL_LABEL.search(label) or any("@" in cell for cell in cells):
        return False
    return any(cell in ("", label) for cell in required_cells) or all(map(str.isdecimal, required_cells))


def _find_header(data: bytes, names: Mapping[str, str], required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator and the early row that together give the most known headings."""
    best: set[str] = set()
    header: tuple[str, int, list[str]] = (",", 0, [])
    for separator in SEPARATORS:
        for line, cells in islice(_records(data[:MAX_HEAD_BYTES], separator, strict=False), MAX_TITLE_ROWS + 1):
            found = {names[key] for cell in cells if (key := _key(cell)) in names}
            if len(found) > len(best):
                best, header = found, (separator, line, cells)
    if missing := [column for column in required if column not in best]:
        where = f"The header on line {header[1]} lacks" if best else "No header row was found. It needs"
        raise SheetError(f"{where} the column{'s' * (len(missing) > 1)} {', '.join(missing)}.")
    return header


def _records(data: bytes, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "strict" if strict else "replace", newline="")
    # Spaces after a closing quote are common in typed files, and strict reading would refuse them.
    spaces = re.compile(rf'" +(?={re.escape(separator)}|\r|$)')
    lines = (spaces.sub('"', line) for line in text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            if any(cells := [_tidy(cell) for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except UnicodeDecodeError:
        raise SheetError(f"The file is not UTF-8 text. {SAVE_AS_CSV}") from None
    except csv.Error:
        if strict:
            raise SheetError(f"Line {line} has a quote that is not closed, or a cell that is far too long.") from None


def _tidy(cell: str) -> str:
    cell = " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").replace("\ufeff", "").split())
    return re.sub(r"^'(?=[=+@-])", "", cell)  # The mark with which an export keeps text from being a formula.


def _key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())
