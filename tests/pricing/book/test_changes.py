from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError

from ingest.ledger.models import Request
from pricing.book import changes
from pricing.book.models import Alias, Card, Discount, Repricing, TimeWindow
from spendweb.audit.models import Entry
from tests.factories import observation, person, record
from tests.support.pricing import acme, add_card, at, card, costs, load_book

pytestmark = pytest.mark.django_db


@pytest.fixture
def months():
    record(person(), *(acme(f"2026-{month:02}-10") for month in (3, 4, 5)))


def shipped(*dates, **fields):
    row = card(*dates, shipped=True, **fields)
    row.save()
    return row


def test_a_new_price_reaches_the_past_from_its_date_and_earlier_days_do_not_move(months):
    add_card("2026-04-01")
    assert costs() == [None, 2, 2]
    add_card("2026-05-01", input="5")
    assert costs() == [None, 2, 5]
    add_card("2026-03-01", input="1")
    assert list(Repricing.objects.values_list("start", "end")) == [(at("2026-03-01"), at("2026-04-01"))]
    assert costs() == [1, 2, 5]


def test_usage_before_a_models_first_card_says_that_the_date_has_no_price(months):
    add_card("2026-04-01")
    costs()
    assert Request.objects.earliest("occurred_at").reason == "date"


def test_ending_withdrawing_and_restoring_reprice_what_they_uncover(months):
    add_card("2026-03-01", input="1")
    later = add_card("2026-04-01")
    changes.end(later, at("2026-05-01"), None)
    assert costs() == [1, 2, None]
    changes.withdraw(later, None)
    assert costs() == [1, 1, 1]
    changes.restore(later, None)
    assert costs() == [1, 2, None]


def test_moving_a_card_to_another_model_or_date_reprices_where_it_was(months):
    row = add_card("2026-03-01")
    costs()
    row.valid_from = at("2026-05-01")
    changes.save(row, None)
    assert costs() == [None, None, 2]
    row.model = "acme-2"
    changes.save(row, None)
    assert costs() == [None, None, None]


def test_correcting_a_shipped_card_covers_it_and_leaves_the_next_one_alone(months):
    first = shipped("2026-03-01", input="1")
    shipped("2026-05-01", input="5")
    first.input = Decimal(3)
    own = changes.save(first, None)
    assert costs() == [3, 3, 5]
    assert (own.shipped, Card.objects.get(pk=first.pk).input) == (False, 1)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (card("2026-03-01"), "Another price for acme acme-1 starts at 2026-03-01 00:00 UTC"),
        (card("2026-03-15"), "overlaps"),
        (card("2026-02-01", "2026-03-02"), "overlaps"),
        (card("2026-05-01", "2026-05-01"), "end must be after the start"),
        (card("2026-05-01", input="-1"), "cannot be negative"),
        (card("2026-05-01", input=None), "at least one rate"),
        (card("2026-05-01", model="a\0b"), "cannot be printed"),
        (card("9999-01-01"), "year must be between"),
        (Alias(provider="acme", name="prod", model="acme-9", valid_from=at("2026-01-01")), "no price for acme-9"),
        (Discount(provider="acme", percent=101, valid_from=at("2026-01-01")), "less than or equal to 100"),
        (
            TimeWindow(provider="a", model="m", weekdays=[1], hours=["9-5"], factor=2, valid_from=at("2026-01-01")),
            "like 01:00-04:00",
        ),
    ],
)
def test_a_bad_row_is_refused_and_leaves_no_trace(new, message):
    add_card("2026-03-01", "2026-04-01")
    before = Card.objects.count(), Repricing.objects.count(), Entry.objects.count()
    with pytest.raises(ValidationError, match=message):
        changes.save(new, None)
    assert (Card.objects.count(), Repricing.objects.count(), Entry.objects.count()) == before


def test_an_alias_prices_the_past_and_its_withdrawal_undoes_that():
    load_book("bedrock")
    arn = "arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/AbC1"
    record(person(), observation(provider="bedrock", model=arn))
    alias = Alias(provider="bedrock", name=arn, model="claude-sonnet-4-6", geo="us", valid_from=at("2026-01-01"))
    alias = changes.save(alias, None)
    assert (costs(), Request.objects.get().model) == ([Decimal("0.33")], "claude-sonnet-4-6")
    changes.withdraw(alias, None)
    assert (costs(), Request.objects.get().model) == ([None], arn)


def test_a_gateways_alias_follows_another_providers_cards():
    record(person(), acme("2026-04-10", provider="gateway", model="team-coder"))
    add_card()
    terms = {"name": "team-coder", "model": "acme-1", "priced_as": "Acme", "valid_from": at("2026-01-01")}
    changes.save(Alias(provider="gateway", **terms), None)
    assert (costs(), Request.objects.values_list("provider", "model").get()) == ([2], ("gateway", "acme-1"))
    add_card("2026-04-01", input="3")
    assert costs() == [3]


def test_a_card_under_a_snapshots_name_reaches_requests_filed_under_its_model():
    load_book("anthropic")
    record(person(), observation(model="claude-haiku-4-5-20251001"))
    add_card(provider="anthropic", model="claude-haiku-4-5-20251001", input="7")
    assert costs() == [Decimal("0.7")]


def test_a_discount_lowers_spend_in_its_dates_and_not_the_list_value(months):
    add_card()
    changes.save(Discount(provider="acme", percent=25, valid_from=at("2026-04-01"), valid_to=at("2026-05-01")), None)
    assert costs() == [2, Decimal("1.5"), 2]
    assert set(Request.objects.values_list("list_value_usd", flat=True)) == {2}


def test_the_history_says_who_changed_what():
    row = add_card()
    row.input = Decimal("2.5")
    changes.save(row, person())
    entry = Entry.objects.filter(area="prices").first()
    assert (entry.actor, entry.action, entry.subject) == ("ann@example.com", "edit price", "acme acme-1")
    assert entry.changes == [("input", "2", "2.5")]


@pytest.mark.parametrize("provider", ["anthropic", "unknown", "vercel"])
def test_a_new_price_reaches_requests_that_spell_its_model_with_the_makers_prefix(provider):
    record(person(), acme("2026-04-10", provider=provider, model="anthropic/claude-next"))
    add_card(provider="anthropic", model="claude-next")
    assert costs() == [2]
