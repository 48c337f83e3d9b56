import csv
import io
from collections import Counter
from datetime import UTC
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from ingest.ledger import retention
from ingest.ledger.models import Void
from ingest.records import Billing, Counted
from ingest.uploads import voids
from spendweb.accounts import erasure, merging, organisation
from spendweb.cost_centres.rules import allocate
from spendweb.finance import invoices
from spendweb.finance.cents import CENT, apportion, rounded
from spendweb.finance.statements.checklist import checklist
from spendweb.finance.statements.closing import close, reopen
from spendweb.finance.statements.reading import MonthStatement
from spendweb.finance.statements.table import figures
from spendweb.visibility import Viewer
from tests.factories import finish_jobs, person, sonnet_card
from tests.support.bills import (
    AUGUST,
    JULY,
    JUNE,
    NOW,
    anthropic_bucket,
    anthropic_cost,
    cost_csv,
    imported,
    june,
    page,
    spend,
)
from tests.support.seats import hide_people, plan, seat


@pytest.fixture
def _prices(db):
    sonnet_card()


with_prices = pytest.mark.usefixtures("_prices")


def table(month=JUNE, version=None):
    return MonthStatement.find(month, NOW, version).table()


def totals(month=JUNE, version=None):
    return {row.cost_centre: str(row.total_usd) for row in table(month, version).rows}


def file(file_format, month=JUNE, version=None):
    return b"".join(MonthStatement.find(month, NOW, version).download(file_format, None).streaming_content)


def closed(month=JUNE):
    return close(month, now=NOW, actor=None)


def give(name, centre, first_day=None):
    allocate(person(f"{name}@example.com"), centre, first_day, actor=None)


@given(st.lists(st.decimals(-100, 100, places=5), max_size=12))
def test_rounded_amounts_add_up_and_none_moves_by_a_cent(amounts):
    cents = apportion(dict(enumerate(amounts)))
    assert sum(cents.values()) == rounded(sum(amounts, Decimal(0)))
    assert all(abs(cents[index] - usd) < CENT for index, usd in enumerate(amounts))


@with_prices
def test_a_statement_has_usage_and_seat_fees_in_its_total_and_tokens_beside_it():
    give("ann", "Platform")
    give("ann", "Retail", june(21))
    seat("ann", fee=90)
    spend(3)
    spend(6, counted=Counted.CLIENT)
    spend(30, declared=Billing.SUBSCRIPTION)
    spend(3, model="unheard-of")
    assert file("csv").decode("utf-8-sig").splitlines() == [
        "month,cost_centre,measured_usd,estimated_usd,seat_fees_usd,billed_not_seen_usd,adjustments_usd,total_usd,"
        "subscription_tokens,unpriced_tokens",
        "2026-06,Platform,3.00,6.00,60.00,0.00,0.00,69.00,10000000,1000000",
        "2026-06,Retail,0.00,0.00,30.00,0.00,0.00,30.00,0,0",
    ]


@with_prices
def test_cents_add_up_across_cost_centres():
    for name in "abc":
        give(name, name.upper())
        spend("0.006", name=name)
    assert Counter(totals().values()) == {"0.01": 2, "0.00": 1}


@with_prices
def test_a_statement_comes_to_the_invoice_in_any_time_zone_and_counts_seats_once():
    organisation.update({"time_zone": "Asia/Tokyo"}, now=NOW, actor=None)
    seat("ann", fee=90)
    spend(3, 1)
    spend(6, 30, hour=20)  # July in Tokyo.
    imported(cost_csv((1, "4.00"), (30, "6.00")))
    assert totals() == {"Unallocated": "93.00", "Billed but not seen": "7.00"}
    for kind, usd in (("seats", 95), ("tax", 10), ("total", "115.50")):
        invoices.add_line("anthropic", JUNE.first, kind, Decimal(usd), actor=None)
    assert table().totals.total_usd == Decimal("115.50")


@with_prices
def test_cursors_invoice_total_includes_its_seats():
    seat("ann", fee=40, of=plan("Cursor Teams", agent="cursor"))
    invoices.add_line("cursor", JUNE.first, "total", Decimal(55), actor=None)
    assert totals() == {"Unallocated": "40.00", "Billed but not seen": "15.00"}


@with_prices
def test_a_partial_bill_takes_nothing_from_the_days_that_it_lacks():
    spend(3, 1)
    spend(30, 20)
    imported(cost_csv((1, "4.00")))
    assert totals() == {"Unallocated": "33.00", "Billed but not seen": "1.00"}


@with_prices
def test_what_changes_after_closing_is_an_adjustment_once():
    give("ann", "Platform")
    seat("ann", fee=10, end="2026-06-11")
    spend(3)
    closed()
    files = file("csv"), file("focus")
    assert totals(JULY) == {}
    spend(6, name="bob")
    give("ann", "Retail")
    imported(cost_csv((12, "10.00")))
    assert (file("csv"), file("focus"), totals()) == (*files, {"Platform": "6.33"})
    assert totals(JULY) == {"Platform": "-6.33", "Retail": "6.33", "Unallocated": "6.00", "Billed but not seen": "1.00"}
    assert totals(AUGUST) == {}
    closed(JULY)
    assert totals(AUGUST) == {}
    spend("0.6", name="bob")
    assert totals(AUGUST) == {"Unallocated": "0.60", "Billed but not seen": "-0.60"}


@with_prices
def test_merging_and_erasing_change_no_statement_and_leave_no_name_in_one():
    admin = person("admin@example.com", "admin")
    for name in ("ann", "bob", "cyd"):
        give(name, f"Centre {name[0]}")
        seat(name, end="2026-07-01")
        spend(3, name=name)
    statement = close(JUNE, now=NOW, actor=person("cyd@example.com"))
    files = file("csv"), file("focus")
    merging.merge(person("ann@example.com"), person("bob@example.com"), actor=admin)
    erasure.erase(person("cyd@example.com"), now=NOW, actor=admin)
    finish_jobs()
    assert ((file("csv"), file("focus")), totals(JULY)) == (files, {})
    statement.closing.refresh_from_db()
    assert "cyd" not in repr([files, statement.closing.actor, [bytes(copy.content) for copy in statement.copies.all()]])


@with_prices
def test_a_void_is_an_adjustment_and_dropping_old_detail_is_none():
    spend(3)
    spend(6, name="bob")
    imported(cost_csv((12, "9.00")))
    closed()
    files = file("csv"), file("focus")
    voids.create(Void(user=person("bob@example.com"), reason="A test run"), UTC, now=NOW, actor=None)
    finish_jobs()
    assert totals(JULY) == {"Unallocated": "-6.00", "Billed but not seen": "6.00"}
    closed(JULY)
    retention.drop_detail(NOW)
    assert ((file("csv"), file("focus")), totals(AUGUST)) == (files, {})


@with_prices
def test_months_close_once_in_order_and_only_when_they_have_ended():
    closed()
    for month, refusal in (
        (JUNE, "already"),
        (JUNE.previous(), "in order"),
        (AUGUST, "in order"),
        (AUGUST.next(), "ended"),
    ):
        with pytest.raises(ValidationError, match=refusal):
            closed(month)


@with_prices
def test_only_the_latest_month_reopens_and_its_earlier_version_is_kept():
    spend(3, month=7)
    closed()
    spend(6)
    closed(JULY)
    first = file("csv", JULY)
    with pytest.raises(ValidationError, match="latest"):
        reopen(JUNE, "A mistake", actor=None)
    with pytest.raises(ValidationError, match="why"):
        reopen(JULY, " ", actor=None)
    reopen(JULY, "A late laptop", actor=None)
    spend(30, month=7)
    assert closed(JULY).version == 2
    assert (totals(JULY), totals(AUGUST), file("csv", JULY, version=1)) == ({"Unallocated": "39.00"}, {}, first)


@with_prices
def test_hiding_people_after_closing_hides_small_cost_centres_and_thin_columns():
    for name in "abcde":
        give(name, "Large")
    give("f", "Solo")
    for name in "abcdefghij":
        spend(3, name=name)
    closed()
    spend(6, name="f")
    hide_people()
    assert totals() == {"Large": "15.00", "Small groups": "15.00"}
    assert totals(JULY) == {"Small groups": "6.00"}
    assert b"Solo" not in file("csv") + file("focus") + file("focus", JULY)

    spend(9, name="f", month=8)
    spend(3, name="g", month=8, declared=Billing.SUBSCRIPTION)
    august = table(AUGUST)
    assert (figures(august.totals, august)["measured_usd"], figures(august.totals, august)["total_usd"]) == (None, None)


@with_prices
def test_the_checklist_names_what_is_open_and_the_audit_trail_keeps_it():
    give("ann", "Platform")
    spend(3)
    assert [check.key for check in checklist(JUNE, Viewer.lead(), NOW) if check.problem] == ["bills"]
    spend(3, model="unheard-of")
    spend(3, declared=Billing.UNKNOWN)
    spend(180, name="bob")  # 60 million tokens in one call.
    imported(page([anthropic_bucket(june(12), anthropic_cost("900"))], has_more=True))
    problems = {check.key: check.problem for check in checklist(JUNE, Viewer.lead(), NOW) if check.problem}
    assert list(problems) == ["held", "unpriced", "billing", "bills", "gaps"]
    assert problems["bills"] == "The report from Anthropic lacks its last page."
    assert "Unpriced usage" in closed().closing.after["open checklist items"]


@with_prices
@pytest.mark.parametrize("people_are_hidden", [False, True])
def test_focus_rows_keep_the_rules_that_the_official_validator_does_not_check(people_are_hidden):
    give("a", "=Platform")
    closed()
    for name in "abcde":
        seat(name, start="2026-07-11", fee=100)
        spend("1.000002", name=name)
        spend(3, name=name, month=7, output=777, cache_read=12_345, web_searches=2)
        spend(3, 13, name, month=7, client_usd=Decimal("2.5"), client_usd_is_exact=True)
    for kind, usd in (("tax", 4), ("credit", 1), ("total", 40)):
        invoices.add_line("anthropic", JULY.first, kind, Decimal(usd), actor=None)
    if people_are_hidden:
        hide_people()
    rows = list(csv.DictReader(io.StringIO(file("focus", JULY).decode())))

    def usd(chosen):
        return sum(Decimal(row["BilledCost"]) for row in chosen)

    assert usd(rows) == table(JULY).totals.total_usd == Decimal("383.71")
    assert sum(Decimal(row["EffectiveCost"]) for row in rows) == usd(rows)
    assert {row["EffectiveCost"] for row in rows if row["ChargeCategory"] == "Purchase"} == {"0.0"}
    assert usd(row for row in rows if row["ChargeClass"] == "Correction") == 5
    assert {row["ChargeCategory"] for row in rows} == {"Usage", "Purchase", "Tax", "Credit", "Adjustment"}
    for row in rows:
        is_itemised = row["ChargeCategory"] in ("Usage", "Purchase") and not row["ChargeClass"]
        assert bool(row["PricingQuantity"]) == bool(row["SkuPriceId"]) == is_itemised
        assert bool(row["ConsumedQuantity"]) == (is_itemised and row["ChargeCategory"] == "Usage")
        for price in ("List", "Contracted") if is_itemised else ():
            assert Decimal(row[f"{price}UnitPrice"]) * Decimal(row["PricingQuantity"]) == Decimal(row[f"{price}Cost"])
        assert row["ChargePeriodStart"] < row["ChargePeriodEnd"] <= row["BillingPeriodEnd"] == "2026-08-01T00:00:00Z"
        assert not any(cell.startswith("=") for cell in row.values())
    meters = {row["SkuMeter"]: row["ListUnitPrice"] for row in rows if row["PricingUnit"] == "1000000 Tokens"}
    assert meters == (
        {} if people_are_hidden else {"Input tokens": "3.0", "Cache read tokens": "0.3", "Output tokens": "15.0"}
    )
