"""Stores, replaces and removes bills. A bill is compared with the ledger and never added to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from hashlib import sha256

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet

from spendweb.audit.log import record
from spendweb.finance.lock import lock_month_end
from spendweb.finance.models import DEFAULT_ACCOUNT, MAX_ACCOUNT_LENGTH, BillDay, BillImport
from spendweb.finance.readers import anthropic, focus, read_bill
from spendweb.finance.readers.bill import EMPTY_PAGE, Bill, BillError, Item, Line
from spendweb.reports.figures import plain
from spendweb.reports.periods import ONE_DAY, Period


@dataclass(frozen=True)
class DayChange:
    """A day of an import, beside what it replaced. The figures are dollars or tokens."""

    day: date
    is_money: bool
    before: Decimal | None
    after: Decimal
    is_current: bool


def account_name(given: str) -> str:
    name = " ".join(given.lower().split()) or DEFAULT_ACCOUNT
    if len(name) > MAX_ACCOUNT_LENGTH or not name.isprintable():
        raise BillError(f"An account's name has at most {MAX_ACCOUNT_LENGTH} printable characters.")
    return name


def current_days() -> QuerySet[BillDay]:
    """Each account's newest money and counts for each day. Filter only by day, provider, account and `is_money`."""
    key = ("bill__provider", "bill__account", "day", "is_money")
    return BillDay.objects.select_related("bill").defer("bill__last_page_keys").order_by(*key, "-pk").distinct(*key)


def import_files(
    files: Sequence[bytes], account: str, *, now: datetime, actor: object, part_of: BillImport | None = None
) -> list[tuple[BillImport, Bill]]:
    """All of the files or none, oldest days first. FOCUS files that come together are the parts of one export."""
    account = account_name(account)
    bills = sorted(((read_bill(data), sha256(data).hexdigest()) for data in files), key=_page_order)
    first_parts = {part_of.provider: part_of} if part_of else {}
    stored = []
    with transaction.atomic():
        lock_month_end()
        for bill, digest in bills:
            if part_of and (bill.provider, bill.kind, account) != (part_of.provider, focus.KIND, part_of.account):
                raise BillError("Only a FOCUS file of the same provider and account can be part of that import.")
            earlier = first_parts.get(bill.provider) if bill.kind == focus.KIND else _earlier_page(bill, account)
            found = _already_imported(bill, account, digest, earlier)
            if found is None:
                found = _store(bill, earlier or _new_import(bill, account, now), digest)
                days: dict[str, object] = {"from": bill.days[0], "to": bill.days[-1]}
                if bill.money:  # A file of token counts says nothing about money.
                    days["usd"] = plain(Decimal(sum(bill.usd_by_day.values())))
                record(actor, "bills", "imported", found, after=days)
            if bill.kind == focus.KIND:
                first_parts[bill.provider] = found
            stored.append((found, bill))
    return stored


@transaction.atomic
def import_fetched(bill: Bill, account: str, now: datetime) -> BillImport | None:
    """Keeps only the days that changed, as every fetch repeats most of the one before."""
    lock_month_end()
    for stored in current_days().filter(bill__provider=bill.provider, bill__account=account, day__in=bill.days):
        days = bill.money if stored.is_money else bill.counts
        if stored.day in days and days[stored.day] == {line.item: line for line in stored.lines}:
            del days[stored.day]
    return _store(bill, _new_import(bill, account, now, is_fetched=True), None) if bill.days else None


@transaction.atomic
def remove(bill: BillImport, *, actor: object) -> None:
    """The days that it replaced apply again."""
    lock_month_end()
    record(actor, "bills", "removed", bill, before={"from": bill.first_day, "to": bill.last_day})
    bill.delete()


def changes(bill: BillImport) -> list[DayChange]:
    own = list(bill.days.order_by("-is_money", "day"))
    others = current_days().filter(bill__provider=bill.provider, bill__account=bill.account)
    others = others.filter(day__range=(bill.first_day, bill.last_day))
    current = {day.pk for day in others.defer("content")}
    older = others.exclude(bill=bill).filter(pk__lt=max(day.pk for day in own))
    before = {(day.day, day.is_money): day.total for day in older}
    return [
        DayChange(day.day, day.is_money, before.get((day.day, day.is_money)), day.total, day.pk in current)
        for day in own
    ]


def incomplete(period: Period | None = None) -> list[BillImport]:
    """The imports that are still in use and lack their last page, which may have held any later day of the period."""
    found = BillImport.objects.filter(has_more=True).order_by("pk")
    if period:
        found = found.filter(last_day__range=(period.first - ONE_DAY, period.last))
    return [bill for bill in found if _lacks_next_page(bill)]


def _lacks_next_page(bill: BillImport) -> bool:
    """Its days may have been replaced, or its next page may have come first."""
    own = changes(bill)
    following = BillImport.objects.filter(
        Q(provider=bill.provider, account=bill.account, kind=bill.kind, first_day=bill.last_day + ONE_DAY)
    )
    return any(day.is_current for day in own if day.day == bill.last_day) and not following.exists()


def _page_order(file: tuple[Bill, str]) -> tuple[date, bool, date]:
    bill = file[0]
    return bill.days[0], not bill.has_more, bill.days[-1]


def _earlier_page(bill: Bill, account: str) -> BillImport | None:
    """The import that this page continues. An empty page takes its kind from that import."""
    imports = BillImport.objects.filter(provider=bill.provider, account=account, is_fetched=False).order_by("-pk")
    earlier = imports.filter(Q(has_more=True) if bill.kind == EMPTY_PAGE else Q(kind=bill.kind)).first()
    first = bill.days[0]
    if earlier and earlier.has_more and first >= earlier.last_day:
        repeats = first == earlier.last_day and not bill.page_keys[first].isdisjoint(earlier.last_page_keys)
        # Only the analytics report leaves out empty days.
        if not repeats and (first <= earlier.last_day + ONE_DAY or earlier.kind == anthropic.ANALYTICS):
            if bill.kind == EMPTY_PAGE and not earlier.days.filter(is_money=True).exists():
                bill.money, bill.counts = bill.counts, bill.money
            return earlier
    if bill.kind == EMPTY_PAGE:
        raise BillError("Every day in this report is empty, so there is nothing to import.")
    return None


def _already_imported(bill: Bill, account: str, digest: str, earlier: BillImport | None) -> BillImport | None:
    """Importing a last page or part again would replace a day with only a piece of it."""
    if earlier:
        return earlier if digest in earlier.digests else None
    same = BillImport.objects.filter(provider=bill.provider, account=account, digests__contains=[digest]).last()
    is_in_use = same and all(day.is_current for day in changes(same))
    return same if is_in_use and not bill.has_more and bill.kind != focus.KIND else None


def _new_import(bill: Bill, account: str, now: datetime, *, is_fetched: bool = False) -> BillImport:
    days = {"first_day": bill.days[0], "last_day": bill.days[-1]}
    return BillImport(
        provider=bill.provider, account=account, kind=bill.kind, is_fetched=is_fetched, imported_at=now, **days
    )


def _store(bill: Bill, stored: BillImport, digest: str | None) -> BillImport:
    """Adds the bill to an import, which is new or holds its earlier pages."""
    first, last = bill.days[0], bill.days[-1]
    keys = bill.page_keys[last].union(stored.last_page_keys if last == stored.last_day else ())
    stored.first_day, stored.last_day = min(first, stored.first_day), max(last, stored.last_day)
    stored.has_more, stored.last_page_keys = bill.has_more, sorted(keys) if bill.has_more else []
    stored.digests = [*stored.digests, digest] if digest else stored.digests
    stored.save()

    whole = Bill(bill.provider, bill.kind)
    shared = stored.days.filter(day__in=bill.days)
    for day in shared:
        (whole.money if day.is_money else whole.counts)[day.day] = {line.item: line for line in day.lines}
    shared.delete()
    whole.extend(bill)
    BillDay.objects.bulk_create(
        BillDay(bill=stored, day=day, is_money=is_money, content=_encoded(lines))
        for is_money, days in ((True, whole.money), (False, whole.counts))
        for day, lines in days.items()
    )
    return stored


def _encoded(lines: dict[Item, Line]) -> bytes:
    return msgspec.json.encode([lines[item] for item in sorted(lines)])
