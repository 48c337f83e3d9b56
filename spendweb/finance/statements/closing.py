"""Closes and reopens months. Months close in order, so that every change is charged exactly once."""

import gzip
from collections.abc import Iterable
from datetime import datetime
from io import BytesIO

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.accounts.models import Organisation
from spendweb.audit.log import record
from spendweb.finance import months
from spendweb.finance.lock import lock_month_end
from spendweb.finance.models import Statement, StatementCopy
from spendweb.finance.statements import checklist, files, stored
from spendweb.finance.statements.drafts import Draft, draft
from spendweb.finance.statements.pooling import pooled
from spendweb.finance.statements.table import table
from spendweb.reports.periods import Period
from spendweb.visibility import Viewer


def why_not_closable(month: Period, now: datetime) -> str:
    """Empty if the month can be closed."""
    following, name = stored.next_to_close(), months.label(month)
    if stored.closed().filter(month=month.first).exists():
        return f"{name} is already closed."
    if month.last >= now.astimezone(Organisation.current().zone).date():
        return f"{name} has not ended yet."
    if following and month != following:
        return f"Months close in order, and the next one is {months.label(following)}."
    return ""


@transaction.atomic
def close(month: Period, *, now: datetime, actor: object) -> Statement:
    lock_month_end()
    if refusal := why_not_closable(month, now):
        raise ValidationError(refusal)
    full = draft(month, now, for_focus=True)
    forms = (full, Draft(pooled(full.content, now), []))
    version = Statement.objects.filter(month=month.first).count() + 1
    unresolved = [check.title for check in checklist.checklist(month, Viewer.lead(), now) if check.problem]
    facts = {"version": version, "open checklist items": ", ".join(unresolved) or "None"}
    closing = record(actor, "statements", "closed", months.label(month), after=facts)
    statement = Statement.objects.create(month=month.first, version=version, closing=closing)
    for form in forms:
        StatementCopy.objects.create(
            statement=statement,
            is_pooled=form.content.is_pooled,
            content=msgspec.json.encode(form.content),
            **{name: _gzipped(files.file(name, table(form.content), form.usage)) for name in files.FORMATS},
        )
    return statement


@transaction.atomic
def reopen(month: Period, reason: str, *, actor: object) -> None:
    """The closed version and its files stay on record."""
    lock_month_end()
    latest = stored.closed().last()
    if latest is None or not stored.closed().filter(month=month.first).exists():
        raise ValidationError(f"{months.label(month)} is not closed.")
    if latest.month != month.first:
        raise ValidationError(f"Only the latest closed month can be reopened, which is {latest.month:%B %Y}.")
    if not reason.strip():
        raise ValidationError({"reason": "Say why the month is reopened."})
    facts = {"version": latest.version, "reason": reason.strip()}
    latest.reopening = record(actor, "statements", "reopened", months.label(month), after=facts)
    latest.save(update_fields=["reopening"])


def _gzipped(chunks: Iterable[bytes]) -> bytes:
    buffer = BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=3) as file:
        file.writelines(chunks)
    return buffer.getvalue()
