"""The rows in Postgres as the engine's Book."""

import uuid
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

from pricing.book import models
from pricing.book.revisions import current_stamp
from pricing.engine import rows
from pricing.engine.book import Book


def current_book() -> Book:
    return _book_at(current_stamp())


@lru_cache(maxsize=2)
def _book_at(stamp: uuid.UUID | None) -> Book:
    return Book(_rows())


def _rows() -> Iterator[rows.Dated]:
    for table in models.TABLES:
        struct: type[rows.Dated] = getattr(rows, table.__name__)
        for row in table._default_manager.filter(withdrawn=False).values(*struct.__struct_fields__):
            yield struct(**row | {name: plain(value) for name, value in row.items() if isinstance(value, Decimal)})


def plain(number: Decimal) -> Decimal:
    """Without the zeros that Postgres pads it with, and without an exponent."""
    return Decimal(int(number)) if number == int(number) else number.normalize()
