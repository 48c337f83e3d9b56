"""Rounds amounts to cents so that they still add up."""

from collections.abc import Mapping
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Decimal
from typing import TypeVar

CENT = Decimal("0.01")

Key = TypeVar("Key")


def rounded(usd: Decimal) -> Decimal:
    return usd.quantize(CENT, ROUND_HALF_UP) + 0  # Adding 0 turns -0.00 into 0.00.


def apportion(amounts: Mapping[Key, Decimal], total_usd: Decimal | None = None) -> dict[Key, Decimal]:
    """The largest remainder method: no amount moves by a cent or more, and whole cents stay as they are.

    The results add up to the rounded sum, or to `total_usd`, which is that sum rounded up or down.
    """
    if total_usd is None:
        total_usd = rounded(sum(amounts.values(), Decimal(0)))
    cents = {key: usd.quantize(CENT, ROUND_FLOOR) + 0 for key, usd in amounts.items()}
    spare = int((total_usd - sum(cents.values())) / CENT)
    for key in sorted(cents, key=lambda key: cents[key] - amounts[key])[:spare]:
        cents[key] += CENT
    return cents
