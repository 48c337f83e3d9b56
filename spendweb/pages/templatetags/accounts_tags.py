"""Filters of the account and audit pages."""

from collections.abc import Iterator

from django import template
from django.utils.text import capfirst

from spendweb.audit.models import Entry

register = template.Library()

# The audit trail stores field names. These differ from the labels that the forms use.
LABELS = {
    "address": "Email address",
    "is_bot": "Bot",
    "is_declaration": "Their own correction",
    "is_default": "Default plan",
    "monthly_fee_usd": "Monthly fee (USD)",
    "only_unknown": "Only where billing is unknown",
    "people_visible": "Leads and admins see each person’s usage",
    "request_retention_months": "Months to keep requests",
    "token": "Access token",
    "upload_retention_days": "Days to keep uploads",
    "usage_billed": "Charges for usage",
    "valid_from": "From",
    "valid_to": "Until",
    "cache_write_long": "Cache write (long)",
}


@register.filter
def changes_in_words(entry: Entry) -> Iterator[str]:
    for name, old, new in entry.changes:
        before, after, label = in_words(old), in_words(new), name and f"{_label(name)}: "
        if entry.before is None or entry.after is None:
            yield from [label + before + after] if before or after else []
        elif before or after:
            yield f"{label}{before or 'none'} → {after or 'none'}"


def _label(name: str) -> str:
    return LABELS.get(name) or capfirst(name.replace("_", " "))


@register.filter
def in_words(value: object) -> str:
    """A JSON value from the audit trail, as words."""
    if isinstance(value, dict):
        return ", ".join(f"{_label(name)} {in_words(item)}" for name, item in value.items() if in_words(item))
    if isinstance(value, list):
        return ", ".join(map(in_words, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else "pay per use" if value == "metered" else str(value)
