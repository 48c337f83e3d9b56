"""The one way to change a price: validated, written to the history, and followed by a repricing.

Each function raises ValidationError, and leaves its arguments unchanged, so that a preview can be rolled back.
"""

from copy import copy
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple, TypeVar, cast

from django.core.exceptions import ValidationError

from pricing.book.load import plain
from pricing.book.models import DatedRow
from pricing.book.repricing import queue_repricing
from pricing.book.revisions import revising
from pricing.book.validation import check_names, check_row, check_sequence, in_utc
from pricing.engine.rows import ALWAYS, in_force
from spendweb.audit.log import record

AREA = "prices"
Row = TypeVar("Row", bound=DatedRow)


class Edit(NamedTuple):
    """One row that was written, for a preview to show."""

    action: str  # add, edit, end, remove or restore
    before: DatedRow | None  # For a new row, the one that applied at its start.
    after: DatedRow


def save(row: Row, actor: object) -> Row:
    """Add or edit a row, and return it as stored."""
    with revising():
        return cast(Row, commit(write(row, actor))[-1].after)


def end(row: DatedRow, at: datetime | None, actor: object) -> list[Edit]:
    """None undoes an end. After a custom row's end the built-in one applies, if there is one."""
    with revising():
        return commit([write_end(row, at, actor)])


def withdraw(row: DatedRow, actor: object) -> list[Edit]:
    """Remove a row. The one before it applies again, unless that has an end date."""
    with revising():
        return commit([write_withdrawn(row, True, actor)])


def restore(row: DatedRow, actor: object) -> list[Edit]:
    with revising():
        return commit([write_withdrawn(row, False, actor)])


def commit(edits: list[Edit], cause: str = "") -> list[Edit]:
    """Queue the repricing for some calls of the `write` functions. Call them all inside one `revising()`."""
    if edits:
        replaced = [edit.before for edit in edits if edit.before and edit.action != "add"]
        row = edits[-1].after
        queue_repricing(cause or f"{row._meta.verbose_name} for {row}", [*replaced, *(edit.after for edit in edits)])
    return edits


def write(row: DatedRow, actor: object) -> list[Edit]:
    after = copy(row)
    check_row(after)
    check_names(after)
    before = _stored(row) if row.pk else None
    if before is None:
        return [_store(actor, "add", in_force(after.same_key(), after.valid_from), after)]
    return _edit_built_in(before, after, actor) if before.shipped else [_store(actor, "edit", before, after)]


def write_end(row: DatedRow, at: datetime | None, actor: object) -> Edit:
    before = _stored(row)
    after = _pinned(before)
    after.valid_to = at or after.book_valid_to
    check_row(after)
    return _store(actor, "end" if at else "restore", before, after)


def write_withdrawn(row: DatedRow, withdrawn: bool, actor: object) -> Edit:
    before = _stored(row, withdrawn=not withdrawn)
    after = _pinned(before)
    after.withdrawn = withdrawn
    return _store(actor, "remove" if withdrawn else "restore", before, after)


def _edit_built_in(before: DatedRow, after: DatedRow, actor: object) -> list[Edit]:
    """A built-in row keeps its terms, and a custom row replaces it. New dates apply to both."""
    following = before.next_start()
    old_end = before.valid_to or following
    if after.valid_to is None and following and following > after.valid_from:
        after.valid_to = following  # An edit leaves the later built-in rows alone.
    is_moved = after.valid_from != before.valid_from
    ends_earlier = after.valid_to is not None and (old_end is None or after.valid_to < old_end)
    ends_later = after.valid_to != old_end and not ends_earlier
    edits = []
    if is_moved:
        edits.append(write_withdrawn(before, True, actor))
    elif ends_earlier:
        edits.append(write_end(before, after.valid_to, actor))
    if is_moved or ends_later or any(getattr(after, name) != getattr(before, name) for name in before.TERMS):
        after.pk, after.shipped, after.book_valid_to, after.replaces_id = None, False, None, before.pk
        if after.source == before.source:  # That source does not give the new figures.
            after.source = ""
            after.checked_on = None if after.checked_on == before.checked_on else after.checked_on
        edits.append(_store(actor, "edit", before, after))
    if not edits:
        raise ValidationError(f"This is the same as the built-in {before._meta.verbose_name}. Change a value first.")
    return edits


def _pinned(row: Row) -> Row:
    """A copy to change. A newer book leaves a built-in row alone while an admin has ended or removed it."""
    after = copy(row)
    if row.shipped and not row.pinned:
        after.book_valid_to = row.valid_to
    return after


def _store(actor: object, action: str, before: DatedRow | None, after: DatedRow) -> Edit:
    after.pinned = after.shipped and (after.withdrawn or after.valid_to != after.book_valid_to)
    if not after.withdrawn:
        others = after.siblings().order_by("valid_from")
        earlier = others.filter(valid_from__lt=after.valid_from).last()
        later = others.filter(valid_from__gte=after.valid_from).first()
        check_sequence([after, *filter(None, (earlier, later))])
    after.save()
    replaced = before if before and action != "add" and not before.withdrawn else None
    subject = f"{replaced} → {after}" if replaced and replaced.key != after.key else after
    was, now = replaced and facts(replaced), None if after.withdrawn else facts(after)
    record(actor, AREA, f"{action} {after._meta.verbose_name}", subject, was, now)
    return Edit(action, before, after)


def _stored(row: Row, *, withdrawn: bool = False) -> Row:
    stored = type(row)._default_manager.filter(pk=row.pk, withdrawn=withdrawn).first()
    if stored is None:
        raise ValidationError(f"This {row._meta.verbose_name} was {'restored' if withdrawn else 'removed'} already.")
    return stored


def facts(row: DatedRow) -> dict[str, object]:
    """The row's dates, terms and source, by the labels of its form."""
    fields = [field for field in row._meta.fields if field.name in ("valid_from", "valid_to", *row.TERMS, "source")]
    values = {str(field.verbose_name): getattr(row, field.name) for field in fields}
    return {label: _in_words(value) for label, value in values.items() if value not in ("", None, ALWAYS, [])}


def _in_words(value: object) -> object:
    if isinstance(value, datetime):
        return in_utc(value)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{plain(value):f}" if isinstance(value, Decimal) else value
