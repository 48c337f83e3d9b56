"""The four cost types, each with the one unit that it is read in. The code and the API call them columns."""

from dataclasses import dataclass
from typing import Literal

from spendweb.reports import wording
from spendweb.reports.figures import Figures
from spendweb.reports.wording import Number


@dataclass(frozen=True)
class Column:
    key: str
    unit: Literal["usd", "tokens"]
    meaning: str

    @property
    def label(self) -> str:
        return self.key.capitalize()

    @property
    def noun(self) -> str:
        """What follows an amount in a sentence."""
        return self.key if self.unit == "usd" else f"{self.key} tokens"

    def amount(self, figures: Figures) -> Number:
        return getattr(figures, f"{self.key}_{self.unit}")

    def is_used(self, figures: Figures) -> bool:
        return bool(self.amount(figures) or getattr(figures, f"{self.key}_tokens"))

    def words(self, amount: Number) -> str:
        return wording.usd(amount, self.key) if self.unit == "usd" else wording.tokens(amount)

    def difference(self, amount: Number) -> str:
        """With an arrow, as a sign is hard to read beside the mark of an estimate."""
        return f"{'↑' if amount > 0 else '↓'} {self.words(max(amount, -amount))}" if amount else wording.UNKNOWN

    def text(self, figures: Figures) -> str:
        """A column that holds nothing is a dash, so that usage without a price never shows as $0."""
        return self.words(self.amount(figures)) if self.is_used(figures) else wording.UNKNOWN


MEASURED = Column("measured", "usd", "pay-per-use cost, from the provider’s own counts")
ESTIMATED = Column("estimated", "usd", "pay-per-use cost, from incomplete or unconfirmed counts")
SUBSCRIPTION = Column("subscription", "tokens", "tokens that a plan covers, at no extra charge")
UNPRICED = Column("unpriced", "tokens", "tokens whose cost is unknown")
COLUMNS = {column.key: column for column in (MEASURED, ESTIMATED, SUBSCRIPTION, UNPRICED)}


def first_used(figures: Figures) -> Column:
    return next((column for column in COLUMNS.values() if column.is_used(figures)), MEASURED)
