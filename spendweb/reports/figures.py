"""What a report says of one group of requests."""

import operator
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from ingest.records import TOKEN_CLASSES

ZERO = Decimal(0)


class Figures(Struct, frozen=True):
    """The four cost types, kept apart. Each token is in exactly one of them."""

    requests: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0
    output: int = 0
    measured_usd: Decimal = ZERO
    measured_tokens: int = 0
    exact_usd: Decimal = ZERO  # The part of measured that the provider reported as a charge.
    estimated_usd: Decimal = ZERO
    estimated_tokens: int = 0
    metered_list_value_usd: Decimal = ZERO  # Measured and estimated before discounts.
    subscription_tokens: int = 0
    subscription_list_value_usd: Decimal = ZERO  # Not charged, and in no total.
    subscription_unvalued_tokens: int = 0  # On a plan, and left out of the list value for want of a rate.
    unpriced_tokens: int = 0
    unknown_billing_tokens: int = 0  # The part of unpriced where nobody has said how it is paid for.
    if_metered_usd: Decimal = ZERO  # What those would cost, as far as they have a rate.
    uncounted_requests: int = 0  # Calls whose source gave no counts: their tokens are unknown, not zero.

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(*map(operator.add, astuple(self), astuple(other)))

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.output

    @property
    def prompt_tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_long

    @property
    def priced_tokens(self) -> int:
        """The tokens behind `spend_usd`."""
        return self.measured_tokens + self.estimated_tokens

    @property
    def listed_usd(self) -> Decimal:
        return self.measured_usd - self.exact_usd

    @property
    def spend_usd(self) -> Decimal:
        """Measured plus estimated. Show it only beside the split and the tokens that it does not cover."""
        return self.measured_usd + self.estimated_usd

    @property
    def known_list_value_usd(self) -> Decimal | None:
        """The subscription column's list value, or None where none of its tokens has a rate."""
        unknown = self.subscription_tokens and self.subscription_unvalued_tokens == self.subscription_tokens
        return None if unknown else self.subscription_list_value_usd

    def as_json(self, withheld: Collection[str] = ()) -> dict[str, Any]:
        """A withheld cost type that has nothing to show is null, not zero."""
        list_value = self.known_list_value_usd
        shown: dict[str, Any] = {
            "requests": self.requests,
            "tokens": {name: getattr(self, name) for name in TOKEN_CLASSES},
            "measured": {"usd": plain(self.measured_usd), "tokens": self.measured_tokens},
            "estimated": {"usd": plain(self.estimated_usd), "tokens": self.estimated_tokens},
            "subscription": {
                "tokens": self.subscription_tokens,
                "list_value_usd": None if list_value is None else plain(list_value),
            },
            "unpriced": {"tokens": self.unpriced_tokens},
            "requests_without_counts": self.uncounted_requests,
        }
        return shown | {name: dict.fromkeys(shown[name]) for name in withheld if not shown[name]["tokens"]}


def total(figures: Iterable[Figures]) -> Figures:
    return Figures(*map(sum, zip(*map(astuple, figures), strict=True)))  # type: ignore[arg-type]


def plain(amount: Decimal) -> str:
    """Every digit of an amount, with no exponent and no trailing zeros."""
    text = f"{amount:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
