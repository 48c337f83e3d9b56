"""The parts of an invoice that an admin types in."""

from datetime import date
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.audit.log import record
from spendweb.finance.models import InvoiceLine


@transaction.atomic
def add_line(provider: str, month: date, kind: str, usd: Decimal, note: str = "", *, actor: object) -> InvoiceLine:
    """A credit lowers the invoice, with or without a minus sign. Several totals are several invoices, and add up."""
    if not usd and kind != InvoiceLine.Kind.TOTAL:
        raise ValidationError({"usd": "Enter an amount other than 0."})
    usd = -abs(usd) if kind == InvoiceLine.Kind.CREDIT else usd
    line = InvoiceLine.objects.create(provider=provider, month=month, kind=kind, usd=usd, note=note)
    record(actor, "bills", "added invoice line", line, after={"usd": usd})
    return line


@transaction.atomic
def remove_line(line: InvoiceLine, *, actor: object) -> None:
    record(actor, "bills", "removed invoice line", line, before={"usd": line.usd})
    line.delete()
