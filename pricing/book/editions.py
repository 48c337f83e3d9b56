"""Loads the built-in price book, or one that an admin uploads. Custom rows are never touched."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from importlib.resources import files

import msgspec
from django.core.exceptions import ValidationError
from django.db import connection
from django.db.models import Q

from pricing.book import bookfile
from pricing.book.changes import AREA
from pricing.book.models import Alias, Card, DatedRow, Edition, GeoMultiplier, Repricing, TimeWindow
from pricing.book.repricing import queue_repricing
from pricing.book.revisions import revising
from spendweb.audit.log import record

OLD_AFTER_DAYS = 60
_TABLES = (Card, Alias, GeoMultiplier, TimeWindow)


def shipped_content() -> bytes:
    return files("pricing.book").joinpath("shipped.json").read_bytes()


def current_edition() -> Edition | None:
    """The latest complete book."""
    return Edition.objects.filter(is_partial=False).order_by("pk").last()


def editions_in_use() -> list[Edition]:
    """The latest complete book, and then the partial ones that add to it."""
    if (complete := current_edition()) is None:
        return list(Edition.objects.order_by("pk"))
    later = Q(pk__gt=complete.pk) | Q(is_partial=True, published__gt=complete.published)
    return [complete, *Edition.objects.filter(later).order_by("pk")]


def load_shipped() -> Counter[str] | None:
    """None where this book, or a newer one, is loaded already."""
    content = shipped_content()
    if _is_superseded(content):
        return None
    book = msgspec.json.decode(content, type=bookfile.BookFile)  # The tests check its rows, so a start need not.
    with revising():
        return None if _is_superseded(content) else _load(book, book.rows(), content, None, uploaded=False)


def load_upload(content: bytes, actor: object, today: date, *, low_rates_meant: bool = False) -> Counter[str]:
    """How many rows were added, changed and removed. Raises ValidationError."""
    book, rows = bookfile.read(content, low_rates_meant=low_rates_meant)
    if (book.published - today).days > 1:  # It would shut out every release until then.
        raise ValidationError(f"This book is dated {book.published}, which is in the future.")
    with revising():
        if (edition := current_edition()) and book.published < edition.published:
            raise ValidationError(f"This book of {book.published} is older than the one in use, which is of {edition}.")
        return _load(book, rows, content, actor, uploaded=True)


def _is_superseded(content: bytes) -> bool:
    """A book that was never loaded is loaded unless the one in use is newer."""
    if Edition.objects.filter(digest=hashlib.sha256(content).hexdigest()).exists():
        return True
    edition = current_edition()
    return edition is not None and edition.published > msgspec.json.decode(content, type=bookfile.Header).published


def _load(
    book: bookfile.Header, rows: Iterable[DatedRow], content: bytes, actor: object, *, uploaded: bool
) -> Counter[str]:
    previous = current_edition()
    rows, built_in = list(rows), Card.objects.filter(shipped=True, withdrawn=False).values_list("provider", "model")
    is_partial = uploaded and 2 * len({_owners(row)[0] for row in rows}) < built_in.distinct().count()
    newer = set(built_in.filter(checked_on__gt=book.published))  # A partial book may be newer than this one.
    counts, moved = _replace_shipped([row for row in rows if _owners(row)[0] not in newer])
    digest = hashlib.sha256(content).hexdigest()
    Edition.objects.create(
        published=book.published, digest=digest, credit=book.credit, uploaded=uploaded, is_partial=is_partial
    )
    subject = f"Price list of {book.published}"
    record(actor, AREA, "upload book" if uploaded else "load built-in book", subject, None, dict(counts))
    if previous:
        queue_repricing(subject, moved)
    else:
        Repricing.objects.create(cause=subject)
    return counts


def _replace_shipped(rows: list[DatedRow]) -> tuple[Counter[str], list[DatedRow]]:
    """Only for the models that the book names: catalogues drop old models, whose past must stay priced."""
    stored = {
        _identity(row): row
        for table in _TABLES
        for row in table.objects.filter(Q(withdrawn=False) | Q(pinned=True), shipped=True)
    }
    added, changed, rechecked = [], [], defaultdict(list)
    for row in rows:
        old = stored.pop(_identity(row), None)
        if old is None:
            added.append(row)
        elif old.pinned:
            type(old)._default_manager.filter(pk=old.pk).update(book_valid_to=row.valid_to)
        elif any(getattr(old, name) != getattr(row, name) for name in ("valid_to", *row.TERMS)):
            row.pk = old.pk
            row.save()
            changed += [old, row]
        else:
            rechecked[type(row), row.source, row.checked_on].append(old.pk)
    for (table, source, checked_on), pks in rechecked.items():
        table._default_manager.filter(pk__in=pks).update(source=source, checked_on=checked_on)

    named = {owner for row in rows for owner in _owners(row)}
    gone = [row for row in stored.values() if not row.pinned and not named.isdisjoint(_owners(row))]
    for table in _TABLES:
        table.objects.filter(pk__in=[row.pk for row in gone if type(row) is table]).update(withdrawn=True)
        _insert(table, [row for row in added if type(row) is table])
    return +Counter(added=len(added), changed=len(changed) // 2, removed=len(gone)), added + changed + gone


def _identity(row: DatedRow) -> tuple[object, ...]:
    return type(row), row.key, row.valid_from


def _owners(row: DatedRow) -> tuple[object, object]:
    """Its model, and its key: an alias may have moved to another model."""
    return (row.provider, vars(row)["model"]), (type(row), row.key)


def _insert(table: type[DatedRow], rows: list[DatedRow]) -> None:
    """COPY, since `bulk_create` would be most of a first start's wait for prices."""
    names = [field.attname for field in table._meta.concrete_fields if not field.primary_key]
    columns = ", ".join(map(connection.ops.quote_name, names))
    with connection.cursor() as cursor, cursor.copy(f"COPY {table._meta.db_table} ({columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row([getattr(row, name) for name in names])
