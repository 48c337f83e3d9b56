"""Recognises a provider's export and reads it. Each module of this package knows one provider's formats."""

import gzip
import zlib
from collections.abc import Callable
from decimal import Decimal
from io import BytesIO
from typing import Any

import msgspec

from spendweb.finance.readers import anthropic, copilot, focus, openai, openrouter
from spendweb.finance.readers.bill import EMPTY_PAGE, YEARS, Bill, BillError
from spendweb.sheets import SheetError, find_columns, read_sheet

__all__ = ["MAX_BYTES", "Bill", "BillError", "JsonReader", "read_bill", "read_json"]

MAX_BYTES = 15 * 2**20  # With the rest of its form, it fits the limit on browser uploads.
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_ROWS = 100_000
CSV_KINDS = (
    *(anthropic.COST_CSV, anthropic.USAGE_CSV, openai.COST_CSV, openai.USAGE_CSV),
    *(copilot.CSV, openrouter.CSV, focus.CSV),
)
# Exports that people take for a bill, by a column that identifies each.
OTHER_EXPORTS = {
    "Input (w/ Cache Write)": "This is Cursor's usage export. Upload it as usage, and type in Cursor's invoice here.",
    "line_item_unblended_cost": "This is an AWS Cost and Usage Report. Create a FOCUS export in AWS Data Exports.",
    "SKU description": "This is a Google Cloud billing report. Import Google's FOCUS export instead.",
    "meterName": "This is an Azure cost details export. Choose the FOCUS format in Cost Management.",
}
UNKNOWN = (
    "This file is not a bill that Spendweb knows. It reads the cost and usage exports of Anthropic and OpenAI, "
    "GitHub Copilot's usage report, OpenRouter's activity CSV, and FOCUS files."
)

JsonReader = Callable[[list[Any]], Bill]


def read_bill(data: bytes) -> Bill:
    """Raises BillError."""
    if len(data) > MAX_BYTES:
        raise BillError(f"The file is larger than {MAX_BYTES // 2**20} MB. Export fewer days at a time.")
    if data.startswith(b"\x1f\x8b"):
        data = _unpacked(data)
    if data.startswith((b"PAR1", b"%PDF", b"PK\x03\x04")):
        raise BillError("This is an Excel, zip, Parquet or PDF file. Import the provider's export as CSV or JSON.")
    bill = read_json(data) if _without_bom(data).lstrip().startswith((b"{", b"[")) else _read_csv(data)
    if odd := [day for day in bill.days if day.year not in YEARS]:
        raise BillError(f"The file has a row dated {odd[0]}, which cannot be right. Export it again.")
    return bill


def read_json(data: bytes, reader: JsonReader | None = None) -> Bill:
    """One page of a report. Without a reader, its kind is recognised."""
    if len(data) > MAX_BYTES:
        raise BillError(f"The report is larger than {MAX_BYTES // 2**20} MB. Export fewer days at a time.")
    try:
        document = msgspec.json.Decoder(float_hook=Decimal).decode(_without_bom(data))
        page = document if isinstance(document, dict) else {"data": document}
        if not isinstance(page.get("data"), list):
            raise BillError(UNKNOWN)
        buckets = msgspec.convert(page["data"], list[dict[str, Any]])
        bill = (reader or _recognised(buckets))(buckets)
    except msgspec.ValidationError as error:
        raise BillError(f"The report has a value that Spendweb cannot read: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise BillError(
            "The file is not complete, valid JSON. Download it again, with one page in each file."
        ) from None
    except ArithmeticError:
        raise BillError("The report has a number or a date that is out of range. Download it again.") from None
    bill.has_more = bool(page.get("has_more"))
    return bill


def _recognised(buckets: list[dict[str, Any]]) -> JsonReader:
    for bucket in buckets:
        if "model_breakdown" in bucket:
            raise BillError("Claude Code analytics are an estimate, not a bill. Import Anthropic's cost report.")
        if "starting_at" in bucket and "cost" in bucket:
            return anthropic.read_analytics_cost
        for result in msgspec.convert(bucket.get("results", []), list[dict[str, Any]]):
            if "start_time" in bucket and "amount" in result:
                return openai.read_costs
            if "start_time" in bucket and result.get("object", openai.USAGE_RESULT) == openai.USAGE_RESULT:
                return openai.read_usage
            if "starting_at" in bucket and "amount" in result:
                return anthropic.read_cost_report
            if "uncached_input_tokens" in result:
                return anthropic.read_usage_report
            raise BillError(UNKNOWN)
    if buckets and "results" in buckets[0]:
        return _read_empty_page
    raise BillError(UNKNOWN if buckets else "This report has no days. Export a period that has usage.")


def _read_empty_page(buckets: list[Any]) -> Bill:
    """Only the page before it can tell whether it is about money or token counts."""
    bill = (anthropic.read_cost_report if "starting_at" in buckets[0] else openai.read_costs)(buckets)
    bill.kind = EMPTY_PAGE
    return bill


def _read_csv(data: bytes) -> Bill:
    try:
        signatures = [column for kind in CSV_KINDS for column in kind.signature]
        found = find_columns(data, dict.fromkeys((*signatures, *OTHER_EXPORTS), ()))
        for kind in CSV_KINDS:
            if found.issuperset(kind.signature):
                required = (*kind.signature, *kind.required)
                return kind.read(read_sheet(data, kind.columns, required, max_bytes=len(data), max_rows=MAX_ROWS))
    except SheetError as error:
        raise BillError(str(error)) from None
    if other := next((column for column in OTHER_EXPORTS if column in found), None):
        raise BillError(OTHER_EXPORTS[other])
    if partial := [kind.signature for kind in CSV_KINDS if found.intersection(kind.signature)]:
        pairs = ", or ".join(" and ".join(signature) for signature in partial)
        raise BillError(f"This looks like a bill, but a column is missing or renamed. It needs {pairs}.")
    raise BillError(UNKNOWN)


def _unpacked(data: bytes) -> bytes:
    """AWS delivers its exports gzipped."""
    try:
        data = gzip.GzipFile(fileobj=BytesIO(data)).read(MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise BillError("The gzip file is damaged or cut short. Download it again.") from None
    if len(data) > MAX_UNPACKED_BYTES:
        raise BillError(f"The file unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB. Export fewer days at a time.")
    return data


def _without_bom(data: bytes) -> bytes:
    return data.removeprefix(b"\xef\xbb\xbf")
