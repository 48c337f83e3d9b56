from decimal import Decimal

import pytest
from django.core.exceptions import PermissionDenied

from ingest.records import Billing
from pricing.book.load import current_book
from pricing.book.models import Card
from pricing.book.revisions import revising
from spendweb.budgets.models import Alert
from spendweb.finance import invoices
from spendweb.finance.monthly_bill import monthly_bill
from spendweb.finance.reconciliation.causes import causes
from spendweb.finance.reconciliation.gaps import gaps, raise_gap_alerts
from spendweb.finance.reconciliation.rates import Rates
from spendweb.finance.reconciliation.waterfall import reconcile
from spendweb.visibility import Viewer
from tests.factories import JUNE as NOON
from tests.factories import person, sonnet_card
from tests.support.bills import (
    JUNE,
    NOW,
    SONNET,
    anthropic_bucket,
    anthropic_cost,
    copilot_csv,
    cost_csv,
    imported,
    june,
    page,
    spend,
    usage_csv,
)
from tests.support.seats import hide_people, seat

MILLION = 10**6


@pytest.fixture(autouse=True)
def _prices(db):
    sonnet_card()


def card(**fields):
    with revising():
        Card.objects.create(
            **{"provider": "anthropic", "model": SONNET, "valid_from": NOON.replace(year=2025)} | fields
        )


def found(provider="anthropic"):
    return reconcile(monthly_bill(JUNE, provider), Viewer.lead())


def differences(provider="anthropic"):
    result = found(provider)
    assert result.ours.spend_usd + sum(result.differences.values()) == result.bill.billed_usd
    return {name: f"{usd.normalize():f}" for name, usd in result.differences.items() if usd}


def suggested(role="admin"):
    return {cause.title: cause for cause in causes(found(), Viewer.of(person(f"{role}@example.com", role)))}


def test_token_counts_split_a_gap_into_volume_and_price():
    for day in (1, 2, 3):
        spend(3, day)
    spend(3, 1, declared=Billing.SUBSCRIPTION)
    imported(cost_csv((1, "3.00"), (2, "4.50"), (3, "2.70"), (3, "0.50", "main", "--", "code_execution")))
    assert differences() == {"other_charges": "0.5", "unexplained": "1.2"}
    assert "The provider’s token counts are missing" in suggested()
    imported(usage_csv((1, MILLION), (2, 1_500_000), (3, MILLION)))
    assert differences() == {"other_charges": "0.5", "volume": "1.5", "price": "-0.3"}


def test_each_row_may_be_off_by_half_a_cent():
    spend("0.309", 1)
    spend("0.309", 2)
    imported(cost_csv((1, "0.15"), (1, "0.15"), (2, "0.30")))
    assert differences() == {"rounding": "-0.009", "unexplained": "-0.009"}


def test_unseen_batch_usage_is_volume_at_the_batch_rate():
    card(tier="batch", input="1.5")
    spend(3, 1)
    imported(cost_csv((1, "4.50")), usage_csv((1, MILLION), (1, MILLION, "main", "batch")))
    assert differences() == {"volume": "1.5"}


def test_an_account_without_counts_leaves_its_models_unexplained():
    spend(3, 1)
    imported(cost_csv((1, "3.00")), usage_csv((1, MILLION)))
    imported(cost_csv((1, "2.00")), account="other")
    assert differences() == {"unexplained": "2"}


def test_a_bill_without_models_is_compared_by_whole_days():
    spend(3, 1)
    imported(page([anthropic_bucket(june(1), anthropic_cost("540", model=None, cost_type=None))]))
    assert "The bill does not name its models" in suggested()
    imported(usage_csv((1, 2 * MILLION)))
    assert differences() == {"volume": "3", "price": "-0.6"}


def test_days_that_no_import_covers_are_kept_apart_until_an_invoice_total_covers_them():
    for day in (1, 2, 20):
        spend(3, day)
    imported(cost_csv((1, "3.00"), (3, "0.00")))
    assert differences() == {"days_without_bill": "-3", "unexplained": "-3"}
    for kind, usd in (("total", 120), ("tax", 20), ("credit", 5), ("seats", 90)):
        invoices.add_line("anthropic", JUNE.first, kind, Decimal(usd), actor=None)
    assert differences() == {"seats": "90", "typed_lines": "15", "unexplained": "6"}


def test_copilots_gross_amount_is_compared_with_our_plan_usage():
    card(provider="github-copilot", model="gpt-5.4", input=3)
    spend(6, 1, provider="github-copilot", model="gpt-5.4", declared=Billing.SUBSCRIPTION)
    imported(copilot_csv("2026-06-01,octo,copilot,copilot_ai_credit,GPT-5.4,ai-credits,9,5,acme,3000000,0,0,0"))
    assert differences("github-copilot") == {"plan_allowance": "2", "volume": "3"}


@pytest.mark.parametrize(
    ("on_the_bill", "ours"),
    [
        ("Claude Haiku 3.5", "claude-3-5-haiku-20241022"),
        ("Claude Opus 4.5", "claude-opus-4-5"),
        ("Claude Opus 5.4", "Claude Opus 5.4"),
        ("anthropic/claude-sonnet-5-20260630", "anthropic/claude-sonnet-5"),
        ("Nova Pro", "amazon.nova-pro-v1:0"),
        ("5.4", "gpt-5.4"),
    ],
)
def test_a_display_name_finds_the_model_with_the_same_words(on_the_bill, ours):
    known = [
        "claude-3-5-haiku-20241022",
        "claude-opus-4-5",
        "anthropic/claude-sonnet-5",
        "amazon.nova-pro-v1:0",
        "gpt-5.4",
    ]
    assert Rates(current_book(), "anthropic", known).model(on_the_bill, june(1)) == ours


def test_a_steady_share_is_a_discount_and_an_uneven_one_is_not():
    for day, usd in ((1, 3), (2, 30), (3, 12)):
        spend(usd, day)
    imported(cost_csv((1, "2.55"), (2, "25.50"), (3, "10.20")))
    assert suggested()["The bill is a steady 15% below our rates"].details["percent"] == "15"
    imported(cost_csv((1, "2.55"), (2, "21.00"), (3, "11.50")))
    assert not any("steady" in title for title in suggested())


def test_a_gap_that_matches_unknown_billing_names_the_person_only_to_those_who_may_see_them():
    spend(30, 1)
    spend(6, 1, "bob", declared=Billing.UNKNOWN)
    imported(cost_csv((1, "36.00")), usage_csv((1, 12 * MILLION)))
    assert list(suggested()) == ["The gap matches bob@example.com’s usage with unknown billing"]
    assert list(suggested("finance")) == ["The gap matches usage with unknown billing"]


def test_a_key_whose_usage_fills_the_gap_does_not_report():
    spend(30, 1)
    imported(
        cost_csv((1, "30.00"), (1, "6.00", "bobs-app")), usage_csv((1, 10 * MILLION), (1, 2 * MILLION, "bobs-app"))
    )
    assert list(suggested()) == ["The key “bobs-app” seems to have no usage here"]
    assert "bobs-app" not in repr(suggested("finance"))


def test_a_total_without_a_seats_line_may_include_seats():
    seat("ann", fee=90)
    invoices.add_line("anthropic", JUNE.first, "total", Decimal(90), actor=None)
    assert list(suggested()) == ["The invoice’s total may include seats"]


def test_the_same_money_under_two_accounts_is_noticed():
    for account in ("one", "two"):
        imported(cost_csv((1, "3.00")), account=account)
    assert "The same bill may have been imported twice" in suggested()


def test_a_gap_over_the_set_share_alerts_once():
    spend(30, 1)
    imported(cost_csv((1, "30.09")))
    raise_gap_alerts(NOW)
    assert ([gap.percent for gap in gaps(JUNE, Viewer.lead())], Alert.objects.count()) == ([Decimal("0.3")], 0)
    imported(cost_csv((1, "40.00")))
    for _ in range(2):
        raise_gap_alerts(NOW)
    assert [alert.title for alert in Alert.objects.all()] == ["Anthropic’s bill for June 2026 differs by 25.0%"]


def test_while_people_are_hidden_a_provider_needs_enough_of_them():
    hide_people()
    imported(cost_csv((1, "15.00")))
    for name in "abcd":
        spend(3, 1, name)
    assert gaps(JUNE, Viewer.lead()) == []
    with pytest.raises(PermissionDenied):
        found()
    spend(3, 1, "e")
    assert differences() == {}
