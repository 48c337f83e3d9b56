"""Months too large for the property test of whole reports. Each row has its own power of two as its amounts."""

import random
from datetime import date, timedelta

import pytest

from ingest.records import TOKEN_CLASSES
from spendweb.reports.cells import divide
from spendweb.reports.figures import Figures
from spendweb.reports.spec import POOLED, Row
from spendweb.visibility import Headcount

LABELS = ("cost_centre", "team", "project", "model", "tag:customer")
ORDER = ("cost_centre", "week", "day", *LABELS[1:])
LEAD = 0


def month(chance):
    def mostly(values, falling=0.4):
        return chance.choices(values, [falling**place for place in range(len(values))])[0]

    people = [
        {"person": n, "team": mostly("abc"), "cost_centre": mostly("ab", 0.2)} for n in range(chance.randint(7, 40))
    ]
    days = chance.sample([date(2026, 6, day) for day in range(1, 31)], 12)
    rows = []
    for bit in range(chance.randint(60, 600)):
        day, amount = mostly(days, 0.7), 2**bit
        group = chance.choice(people) | {name: mostly("xyz") for name in LABELS[2:]}
        group |= {"column": "measured", "day": day, "week": day - timedelta(days=day.weekday())}
        amounts = dict.fromkeys(("requests", mostly(TOKEN_CLASSES), "measured_usd", "measured_tokens"), amount)
        rows.append(Row(group, Figures(**amounts, estimated_usd=0, exact_usd=mostly((0, amount)))))
    return rows


@pytest.mark.parametrize("seed", range(40))
def test_cells_hold_each_row_once_under_true_labels_and_every_figure_rests_on_five_besides_the_lead(seed):
    rows = month(random.Random(seed))
    cells = divide(rows, ORDER, Headcount(frozenset(), frozenset({LEAD})))

    def behind(amount):
        return [row for bit, row in enumerate(rows) if amount >> bit & 1]

    assert len(cells) > 1
    assert sum(cell.figures.measured_usd for cell in cells) == 2 ** len(rows) - 1
    for cell in cells:
        figures, own = cell.figures, behind(cell.figures.measured_usd)
        assert figures.tokens == figures.measured_tokens == figures.measured_usd
        assert cell.group["day"] in {row.group["day"] for row in own}
        assert all(cell.group[name] in (POOLED, row.group[name]) for name in LABELS for row in own)
        for name in (*TOKEN_CLASSES, "requests", "measured_usd", "exact_usd", "listed_usd"):
            people = {row.group["person"] for row in behind(getattr(figures, name))}
            assert not people or len(people - {LEAD}) >= 5, name
