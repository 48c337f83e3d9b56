"""Reads closed statements."""

import gzip
from collections.abc import Iterator
from io import BytesIO

import msgspec
from django.db.models import QuerySet

from spendweb.finance import months
from spendweb.finance.models import Statement, StatementCopy
from spendweb.finance.statements.content import Content
from spendweb.reports.periods import Period

CHUNK_BYTES = 2**16


def closed() -> QuerySet[Statement]:
    """Oldest first, without the versions that were reopened. Their months follow each other without a gap."""
    return Statement.objects.filter(reopening=None).order_by("month")


def next_to_close() -> Period | None:
    """The month that takes adjustments. Before the first closing there is none, and any month may be closed."""
    latest = closed().last()
    return months.of(latest.month).next() if latest else None


def content_of(statement: Statement, *, pooled: bool) -> Content:
    return msgspec.json.decode(_copy(statement, pooled).values_list("content", flat=True).get(), type=Content)


def file_of(statement: Statement, file_format: str, *, pooled: bool) -> Iterator[bytes]:
    file = gzip.GzipFile(fileobj=BytesIO(_copy(statement, pooled).values_list(file_format, flat=True).get()))
    return iter(lambda: file.read(CHUNK_BYTES), b"")


def _copy(statement: Statement, pooled: bool) -> QuerySet[StatementCopy]:
    return StatementCopy.objects.filter(statement=statement, is_pooled=pooled)
