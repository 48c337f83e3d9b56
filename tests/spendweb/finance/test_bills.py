from decimal import Decimal

import pytest

from spendweb.finance import bills
from spendweb.finance.models import BillImport
from spendweb.finance.monthly_bill import monthly_bill
from spendweb.finance.readers import BillError
from tests.support.bills import (
    JUNE,
    analytics_row,
    anthropic_bucket,
    anthropic_cost,
    anthropic_usage,
    cost_csv,
    focus_csv,
    imported,
    june,
    page,
    usage_csv,
)

pytestmark = pytest.mark.django_db


def billed(provider="anthropic"):
    return monthly_bill(JUNE, provider).billed_usd


def test_a_later_import_replaces_its_days_whatever_its_format_until_it_is_removed():
    imported(cost_csv((1, "1.00"), (2, "2.00")))
    later = imported(page([anthropic_bucket(june(2), anthropic_cost("500")), anthropic_bucket(june(3))]))
    assert billed() == 6
    assert [(each.day.day, each.before, each.after) for each in bills.changes(later)] == [(2, 2, 5), (3, None, 0)]
    bills.remove(later, actor=None)
    assert billed() == 3


def test_counts_replace_no_money_and_accounts_add_up():
    imported(cost_csv((1, "1.00")))
    imported(usage_csv((1, 5)))
    imported(cost_csv((1, "2.00")), account="Research")
    imported(cost_csv((1, "4.00")), account=" research ")
    assert billed() == 5


def test_a_file_that_was_replaced_applies_again_when_it_is_sent_again():
    for usd in ("1.00", "2.00", "1.00"):
        imported(cost_csv((1, usd)))
    assert billed() == 1


def test_one_bad_file_keeps_the_others_out():
    with pytest.raises(BillError):
        imported(cost_csv((1, "1.00")), b"nonsense")
    assert not BillImport.objects.exists()


@pytest.mark.parametrize("order", [1, -1])
def test_a_report_is_incomplete_until_it_has_its_last_page(order):
    first = page([anthropic_bucket(june(1), anthropic_cost("100"))], has_more=True)
    last = page([anthropic_bucket(june(2), anthropic_cost("200"))])
    for data in [first, last][::order]:
        imported(data)
        assert bool(bills.incomplete(JUNE)) == (order == 1 and data is first)
    assert billed() == 3


def test_an_empty_last_page_ends_a_report_of_counts_and_clears_no_money():
    imported(cost_csv((2, "2.00")))
    imported(page([anthropic_bucket(june(1), anthropic_usage(5))], has_more=True))
    imported(page([anthropic_bucket(june(2))]))
    assert (bills.incomplete(JUNE), billed()) == ([], 2)
    with pytest.raises(BillError, match="empty"):
        imported(page([anthropic_bucket(june(2)), anthropic_bucket(june(3))]))


def test_a_day_that_is_split_over_two_pages_counts_whole_and_once():
    first = page([analytics_row(1, "100"), analytics_row(2, "200")], has_more=True)
    last = page([analytics_row(2, "400", "claude-opus-5")])
    for files in ([first], [first], [last], [last]):
        imported(*files)
    assert billed() == 7
    imported(last, first)
    assert (billed(), bills.incomplete()) == (7, [])


def test_a_first_page_that_is_fetched_again_replaces_itself():
    for cents in ("100", "150"):
        imported(page([analytics_row(1, cents)], has_more=True))
    assert billed() == Decimal("1.5")


def test_the_parts_of_a_focus_export_add_up_and_the_next_delivery_replaces_them():
    first = imported(focus_csv({}), focus_csv({"BilledCost": "4"}))
    for _ in range(2):
        imported(focus_csv({"BilledCost": "5"}), part_of=first)
    assert billed("bedrock") == 12
    imported(focus_csv({}), focus_csv({"BilledCost": "6"}))
    assert billed("bedrock") == 9
