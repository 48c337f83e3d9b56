from decimal import Decimal

import pytest

from ingest.ledger.models import Request
from ingest.ledger.valuation import Valuer
from ingest.records import Billing, Counted
from tests.factories import observation, person, record
from tests.support.pricing import add_card, load_book

pytestmark = pytest.mark.django_db
GUESS, CHARGE = {"client_usd": Decimal(9)}, {"client_usd": Decimal("0.27"), "client_usd_is_exact": True}
PLAN, NEW = {"declared": Billing.SUBSCRIPTION}, {"model": "x-1"}


@pytest.fixture(autouse=True)
def _prices(db):
    load_book("anthropic")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("measured", "listed", "", "0.3", "0.3")),
        (GUESS, ("measured", "listed", "", "0.3", "0.3")),
        (CHARGE, ("measured", "exact", "", "0.27", "0.3")),
        (CHARGE | NEW | {"client_usd": Decimal(0)}, ("measured", "exact", "", "0", None)),
        (CHARGE | {"declared": Billing.UNKNOWN}, ("measured", "exact", "", "0.27", "0.3")),
        (CHARGE | PLAN, ("measured", "exact", "", "0.27", "0.3")),
        ({"media": True}, ("estimated", "estimate", "media", "0.3", "0.3")),
        ({"counted": Counted.INCOMPLETE}, ("estimated", "estimate", "incomplete", "0.3", "0.3")),
        ({"counted": Counted.INCOMPLETE} | GUESS, ("estimated", "estimate", "incomplete", "9", "0.3")),
        ({"counted": Counted.PARTIAL}, ("estimated", "estimate", "partial", "0.3", "0.3")),
        ({"counted": Counted.NO_CACHE_SPLIT}, ("estimated", "estimate", "no_cache_split", "0.3", "0.3")),
        (NEW | GUESS, ("estimated", "estimate", "client_figure", "9", None)),
        (NEW | {"client_usd": Decimal(0)}, ("unpriced", "none", "model", None, None)),
        ({"tier": "scale"}, ("unpriced", "none", "tier", None, None)),
        ({"counted": Counted.MISSING, "input": 0}, ("unpriced", "none", "missing", None, None)),
        ({"declared": Billing.UNKNOWN}, ("unpriced", "none", "billing_unknown", "0.3", "0.3")),
        (PLAN, ("subscription", "listed", "", "0.3", "0.3")),
        (PLAN | NEW | GUESS, ("subscription", "none", "model", None, None)),
        # A single prompt of this size would cost twice as much.
        (
            {"counted": Counted.REMAINDER, "model": "claude-sonnet-4-5", "input": 1_000_000},
            ("estimated", "estimate", "remainder", "3", "3"),
        ),
        ({"requests": 9, "model": "claude-sonnet-4-5", "input": 1_000_000}, ("measured", "listed", "", "3", "3")),
        ({"summed": True, "model": "claude-sonnet-4-5", "input": 1_000_000}, ("measured", "listed", "", "3", "3")),
    ],
)
def test_each_kind_of_request_lands_in_one_column(fields, expected):
    value = Valuer.current().value(1, observation(**fields))
    *words, cost, list_value = expected
    assert [value.column, value.priced_by, value.reason] == words
    assert (value.cost_usd, value.list_value_usd) == (cost and Decimal(cost), list_value and Decimal(list_value))
    assert (value.card_id is None) == (list_value is None)


def test_the_valuer_is_kept_until_a_price_changes(django_assert_num_queries):
    first = Valuer.current()
    with django_assert_num_queries(1):
        assert Valuer.current() is first
    add_card()
    assert Valuer.current().value(1, observation(provider="acme", model="acme-1")).cost_usd == Decimal("0.2")


def test_the_explanation_shows_each_class_and_the_multiplier():
    record(person(), observation(output=2_000, web_searches=3, geo="us"))
    working = Valuer.current().explain(Request.objects.get())
    lines = [(line.meter, line.count, line.rate, float(line.usd)) for line in working.lines]
    assert lines == [("input", 100_000, 3, 0.3), ("output", 2_000, 15, 0.03), ("web_search", 3, 10, 0.03)]
    assert (working.geo_factor, working.cost_usd) == (Decimal("1.1"), Decimal("0.393"))
    assert working.card.pk == Request.objects.get().card_id
