"""Amounts as people read them, in pages, charts and mail. Unknown is a dash, and nothing small reads as zero."""

import re
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext

Number = Decimal | int | float

UNKNOWN = "—"
MINUS = "−"
MARKS = {"estimate": "~", "estimated": "~"}
CENT = Decimal("0.01")
SMALLEST_USD = Decimal("0.000001")
HOST = re.compile(r"^[\w-]+\.[\w.:-]+/(?=.+/)")


def _rounded(amount: Decimal, places: int) -> str:
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{amount:,.{places}f}"


def usd(amount: Number | None, priced_by: str = "") -> str:
    """`$1.20`, or `~$1.20` for an estimate. Under a cent it keeps two digits."""
    if amount is None:
        return UNKNOWN
    size = abs(Decimal(str(amount)))
    if size >= CENT or not size:
        text = f"${_rounded(size, 2)}"
    elif size >= SMALLEST_USD:
        text = f"${_rounded(size, 1 - size.adjusted()).rstrip('0')}"
    else:
        text = f"<${SMALLEST_USD}"
    return f"{MINUS if amount < 0 else ''}{MARKS.get(priced_by, '')}{text}"


def rate(usd_per_mtok: Decimal | None) -> str:
    """A rate with every digit that it has: `$3.00`, `$0.075`."""
    if usd_per_mtok is None:
        return UNKNOWN
    whole, _, fraction = f"{usd_per_mtok:,f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def tokens(count: Number | None) -> str:
    """Three digits: `950`, `12.3K`, `4.56M`, `1.20B`."""
    if count is None:
        return UNKNOWN
    size = Decimal(f"{abs(Decimal(str(count))):.3g}")
    sign = MINUS if count < 0 else ""
    for suffix, power in (("T", 12), ("B", 9), ("M", 6), ("K", 3)):
        if size.adjusted() >= power:
            return f"{sign}{_rounded(size.scaleb(-power), max(0, power + 2 - size.adjusted()))}{suffix}"
    return f"{sign}{size:.0f}"


def percent(share: Number | None) -> str:
    """A share of one. Only none reads as 0%, and only all as 100%."""
    if share is None:
        return UNKNOWN
    size = abs(Decimal(str(share))) * 100
    text = "<1" if 0 < size < 1 else ">99" if 99 < size < 100 else _rounded(size, 0)
    return f"{MINUS if share < 0 else ''}{text}%"


def duration(span: timedelta | Number | None) -> str:
    """A timedelta or seconds: `4.2 s`, `12 min`, `3 h 5 min`."""
    if span is None:
        return UNKNOWN
    seconds = span.total_seconds() if isinstance(span, timedelta) else float(span)
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return " ".join(f"{amount:,} {unit}" for amount, unit in ((hours, "h"), (minutes, "min")) if amount)


def signed_usd(amount: Number) -> str:
    return f"{'+' if amount > 0 else ''}{usd(amount)}"


def change(now: Number, before: Number) -> str:
    if now == before:
        return "no change"
    if not before:
        return "↑ from none"
    ratio = Decimal(str(now)) / Decimal(str(before))
    if ratio >= 10:
        return f"↑ {_rounded(ratio, 0)}×"
    return f"{'↑' if now > before else '↓'} {percent(abs(ratio - 1))}"


def trend(now: int, before: int) -> str:
    """Of a number of tokens: `doubled, from 10.0M to 20.0M tokens`."""
    if tokens(now) == tokens(before):
        return f"stayed at {tokens(now)} tokens"
    ratio = now / before if before else 0
    if not ratio:
        words = "rose" if now else "fell"
    elif ratio >= 1.995:
        words = {"2": "doubled", "3": "tripled"}.get(f"{ratio:.3g}", f"grew {ratio:,.1f} times")
    else:
        words = f"{'rose' if ratio > 1 else 'fell'} {percent(abs(ratio - 1))}"
    return f"{words}, from {tokens(before)} to {tokens(now)} tokens"


def project(name: str) -> str:
    """`shop/api` for `git.example.com/shop/api`. Exports, the API and the settings keep the host."""
    return HOST.sub("", name)


def days(first: date, last: date) -> str:
    """`21–27 Dec 2026`, repeating nothing that both ends share."""
    end = f"{last.day} {last:%b %Y}"
    if first == last:
        return end
    if (first.year, first.month) == (last.year, last.month):
        return f"{first.day}–{end}"
    return f"{first.day} {first:%b}{'' if first.year == last.year else f' {first.year}'} – {end}"
