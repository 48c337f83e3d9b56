"""For bills whose rows each charge one meter, such as a model's output, and name that meter only in prose."""

import re
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from spendweb.finance.readers.bill import Bill, Category, Item

_METERS = (
    ("cache_write_long", r"(?=.*\b(1|12) ?h(our|r)?\b).*\b(cached?|cd) (input )?(wr(ites?)?|creation)\b"),
    ("cache_write", r".*\b(cached?|cd) (input )?(wr(ites?)?|creation)\b"),
    ("cache_read", r".*\b(cached?|caching|cchd|cd)\b"),
    ("output", r".*\b(output|outp|opt|response)\b"),
    ("input", r".*\b(input|inpt?)\b"),
)


def token_class(meter: str) -> str | None:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", meter)).lower()
    return next((name for name, pattern in _METERS if re.match(pattern, words)), None)


@dataclass
class MeteredBill:
    bill: Bill
    uncounted: set[tuple[date, str]] = field(default_factory=set)

    def add(self, day: date, item: Item, usd: Decimal, meter_class: str | None, tokens: Decimal | None) -> None:
        self.bill.charge(day, item, usd)
        if item.category != Category.USAGE:
            return
        if item.model and meter_class and tokens is not None and tokens >= 0:
            self.bill.count(day, item, {meter_class: tokens})
        elif usd:
            self.uncounted.add((day, item.model))

    def finished(self) -> Bill:
        """A model's counts are dropped on a day on which they are partial, as they would read as a price difference."""
        for day, lines in list(self.bill.counts.items()):
            self.bill.counts[day] = {item: lines[item] for item in lines if (day, item.model) not in self.uncounted}
            if not self.bill.counts[day]:
                del self.bill.counts[day]
        return self.bill
