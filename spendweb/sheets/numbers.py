"""Amounts in dollars, with a decimal point or a decimal comma."""

import re
from decimal import Decimal

MAX_LENGTH = 60
_DECORATION = re.compile(r"US\$|USD|\$|(?<=\d)[\s'’](?=\d{3}(?!\d))", re.IGNORECASE)
_CREDIT = re.compile(r"\((.+)\)|(.+)-")  # As accounting formats write a negative amount.
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?=.*\d)(\d*|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{mark}\d*)?((?<=\d)[eE](\+?\d\d?|-\d{{1,4}}))?",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}


def _readings(text: str) -> dict[str, Decimal]:
    """The value under each decimal mark with which the text makes sense."""
    if len(text) > MAX_LENGTH:
        return {}
    bare = _DECORATION.sub("", text).replace("−", "-").strip()
    if credit := _CREDIT.fullmatch(bare):
        bare = f"-{(credit[1] or credit[2]).strip()}"
    return {
        mark: Decimal(bare.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(bare)
    }


def mark_shown_by(text: str) -> str | None:
    readings = _readings(text)
    return next(iter(readings)) if len(readings) == 1 else None


def parse(text: str, sheet_mark: str | None) -> Decimal:
    """The sheet's own decimal mark settles 1,234 and 1.234. Where it has none, they are not guessed."""
    readings = _readings(text)
    if not readings:
        raise ValueError("is not a number; write an amount in US dollars such as 12.50")
    values = sorted(set(readings.values()))
    if len(values) == 1:
        return values[0]
    if sheet_mark:
        return readings[sheet_mark]
    raise ValueError(f"could be {values[0]} or {values[1]}; write {values[0]}0 or {values[1]}")
