from datetime import date, timedelta
from decimal import Decimal

import pytest

from spendweb.reports import wording


@pytest.mark.parametrize(
    ("amount", "priced_by", "text"),
    [
        ("1234.565", "exact", "$1,234.57"),
        ("1.2", "listed", "$1.20"),
        ("1.2", "estimate", "~$1.20"),
        ("0.00423", "", "$0.0042"),
        ("0.0000003", "", "<$0.000001"),
        ("0", "", "$0.00"),
        ("-3", "", "−$3.00"),
    ],
)
def test_money_carries_its_mark_and_only_zero_reads_as_zero(amount, priced_by, text):
    assert wording.usd(Decimal(amount), priced_by) == text


@pytest.mark.parametrize("words", [wording.usd, wording.rate, wording.tokens, wording.percent, wording.duration])
def test_unknown_is_a_dash(words):
    assert words(None) == "—"


def test_other_amounts_round_without_misleading():
    assert [*map(wording.tokens, (0, 950, 12_345, 999_999, 1_200_000_000))] == ["0", "950", "12.3K", "1.00M", "1.20B"]
    assert [*map(wording.percent, (0, 0.001, 0.999, 1))] == ["0%", "<1%", ">99%", "100%"]
    assert [wording.rate(Decimal(text)) for text in ("3.000", "0.0750")] == ["$3.00", "$0.075"]
    assert [*map(wording.duration, (4.23, 59.9, timedelta(minutes=185)))] == ["4.2 s", "1 min", "3 h 5 min"]
    assert [wording.change(now, 4) for now in (3, 4, 5, 80)] == ["↓ 25%", "no change", "↑ 25%", "↑ 20×"]


def test_a_range_of_days_repeats_nothing():
    assert wording.days(date(2026, 6, 8), date(2026, 6, 14)) == "8–14 Jun 2026"
    assert wording.days(date(2026, 12, 28), date(2027, 1, 3)) == "28 Dec 2026 – 3 Jan 2027"
