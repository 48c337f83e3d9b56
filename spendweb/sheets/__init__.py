"""Reads a CSV file as spreadsheets save it, for every import. No Django."""

from spendweb.sheets.table import MAX_BYTES, MAX_ROWS, Row, Sheet, SheetError, find_columns, read_sheet, stream_rows

__all__ = ["MAX_BYTES", "MAX_ROWS", "Row", "Sheet", "SheetError", "find_columns", "read_sheet", "stream_rows"]
