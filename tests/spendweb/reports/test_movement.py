import random
from datetime import date, timedelta
from decimal import Decimal

import pytest

from ingest.records import TOKEN_CLASSES, Billing, Counted
from pricing.book.models import Card
from pricing.book.revisions import revising
from spendweb.reports.columns import MEASURED
from spendweb.reports.comparison import compare, period_before
from spendweb.reports.periods import Period
from spendweb.reports.wording import percent
from spendweb.visibility import Viewer
from tests.factories import JUNE, observation, person, record, sonnet_card

pytestmark = pytest.mark.django_db

WEEK = Period.around(JUNE.date(), "week")
BEFORE = JUNE - timedelta(weeks=1)
MILLION = 1_000_000


@pytest.fixture(autouse=True)
def _cards():
    sonnet_card()  # $3 input, $0.30 cache read, $15 output.
    add_card("big", BEFORE, input=5, cache_read="0.5", cache_write="6.25", cache_write_long=10, output=25)


def add_card(model, valid_from, **rates):
    with revising():
        Card.objects.create(provider="anthropic", model=model, valid_from=valid_from, **rates)


def compared(before, after):
    record(person(), *(observation(**{"input": 0, "occurred_at": BEFORE} | fields) for fields in before))
    record(person(), *(observation(**{"input": 0} | fields) for fields in after))
    return compare(WEEK, {}, Viewer.system(), date(2026, 7, 1), "project")


def parts(before, after):
    return {cause.name: str(cause.usd) for cause in compared(before, after).causes() if cause.usd}


def facts(comparison):
    return {cause.name: (cause.usd, cause.facts) for cause in comparison.causes()}


def test_more_of_the_same_is_volume():
    assert parts([{"input": MILLION}], [{"input": 3 * MILLION}]) == {"Volume": "6.00"}


def test_longer_replies_are_volume_and_not_cache_use():
    before, after = {"input": MILLION, "output": MILLION}, {"input": MILLION, "output": 2 * MILLION}
    assert parts([before], [after]) == {"Volume": "15.00"}


def test_the_same_tokens_on_a_new_model_are_model_mix():
    assert parts([{"input": MILLION}], [{"input": MILLION, "model": "big"}]) == {"Model mix": "2.00"}


def test_model_mix_names_the_move_that_cost_most_and_not_the_one_with_most_tokens():
    add_card("twin", BEFORE, input=3)
    add_card("small", BEFORE, input=1)
    before = [{"input": 5 * MILLION}, {"input": MILLION, "model": "small"}]
    after = [{"input": 5 * MILLION, "model": "twin"}, {"input": MILLION, "model": "big"}]
    assert facts(compared(before, after))["Model mix"] == (
        4,
        "A shift to more expensive models, mostly from small to big",
    )


def test_while_people_are_hidden_only_volume_is_told_apart():
    for number in range(5):
        later = observation(input=200_000, model="big" if number < 2 else observation().model)
        record(person(f"p{number}@example.com"), observation(occurred_at=BEFORE), later)
    causes = compare(WEEK, {}, Viewer.lead(hide_people=True), date(2026, 7, 1), "project").causes()
    assert [(cause.name, str(cause.usd)) for cause in causes] == [("Volume", "1.50"), ("Cost per token", "0.80")]


def test_a_week_that_hidden_people_were_pooled_into_is_not_compared():
    for number in range(5):
        user = person(f"p{number}@example.com")
        record(user, observation(occurred_at=BEFORE), observation())
        if number < 4:
            record(user, observation(occurred_at=JUNE + timedelta(weeks=1)))
    hidden = Viewer.lead(hide_people=True)
    week = compare(WEEK, {}, hidden, date(2026, 7, 1), "project")
    assert (week.totals.requests, week.report.approximate) == (9, {"measured"})
    assert (week.change(MEASURED), week.causes()) == ("", [])
    assert week.summary == "People are hidden, so measured usage cannot be compared."
    assert not compare(Period.around(JUNE.date(), "month"), {}, hidden, date(2026, 7, 1), "project").report.approximate


def test_a_fall_in_model_mix_names_the_cheaper_model_last():
    add_card("small", BEFORE, input=1)
    comparison = compared([{"input": MILLION, "model": "big"}], [{"input": MILLION, "model": "small"}])
    assert facts(comparison)["Model mix"] == (-4, "A shift to cheaper models, mostly from big to small")


def test_a_new_model_enters_at_the_earlier_periods_cache_use():
    sonnet = {"input": MILLION, "cache_read": MILLION}
    big = {"model": "big", "input": 1_200_000, "cache_read": 5 * MILLION, "output": 40_000}
    # 8.2M prompt tokens, half cached, would cost $13.53 on Sonnet, and $20.35 with 6.2M on big. They cost $11.80.
    assert facts(compared([sonnet], [sonnet, big])) == {
        "Volume": (Decimal("11.23"), "Pay-per-use prompt tokens: ↑ 310%, output: ↑ from none"),
        "Model mix": (Decimal("6.82"), "A shift to more expensive models, mostly from claude-sonnet-4-6 to big"),
        "Cache use": (Decimal("-8.55"), "Cache reads rose from 50% to 73% of the prompt"),
        "Price": (0, "No effect"),
    }


@pytest.mark.parametrize("seed", range(12))
def test_each_label_agrees_with_the_plain_facts(seed):
    chance = random.Random(seed)
    before, after = (
        [
            {"model": model, "input": chance.randrange(1, 9) * MILLION, "cache_read": chance.randrange(9) * MILLION}
            for model in ("claude-sonnet-4-6", "big")[: chance.choice((1, 2, 2))]
        ]
        for _ in range(2)
    )

    def tokens(usage, names=("input", "cache_read"), model=None):
        return sum(each[name] for each in usage for name in names if model in (None, each["model"]))

    def share(**which):
        return [tokens(usage, **which) / tokens(usage) for usage in (before, after)]

    found, (big_then, big_now), (then, now) = (
        facts(compared(before, after)),
        share(model="big"),
        share(names=["cache_read"]),
    )
    assert (found["Volume"][0] > 0) == (tokens(after) > tokens(before))
    assert (found["Model mix"][0] > 0) == (big_now > big_then) == found["Model mix"][1].endswith("to big")
    usd, label = found["Cache use"]
    assert f"{'rose' if now > then else 'fell'} from {percent(then)} to {percent(now)}" in label or "stayed" in label
    assert label.startswith("Cache reads") == ((usd < 0) == (now > then) and percent(then) != percent(now))
    assert found["Price"][0] == 0


def test_the_same_prompt_read_from_the_cache_is_cache_use():
    assert parts([{"input": MILLION}], [{"cache_read": MILLION}]) == {"Cache use": "-2.70"}


def test_a_new_card_is_price():
    add_card("claude-sonnet-4-6", JUNE, input=4)
    assert parts([{"input": MILLION}], [{"input": MILLION}]) == {"Price": "1.00"}


def test_all_four_at_once_as_in_the_manual():
    add_card("big", JUNE, input=6, cache_read="0.6")
    before = [{"input": MILLION, "cache_read": MILLION, "model": model} for model in ("claude-sonnet-4-6", "big")]
    after = [{"input": MILLION, "cache_read": MILLION}, {"input": MILLION, "cache_read": 5 * MILLION, "model": "big"}]
    # $8.80 doubles to $17.60; big's larger share makes it $19.80; its cache, $10.80; its new rates, $12.30.
    assert parts(before, after) == {"Volume": "8.80", "Model mix": "2.20", "Cache use": "-9.00", "Price": "1.50"}


def test_subscription_and_unpriced_tokens_move_nothing():
    others = [{"input": MILLION, "declared": Billing.SUBSCRIPTION}, {"input": 1000, "model": "unheard-of"}]
    assert parts([{"input": MILLION}], [{"input": 2 * MILLION}, *others]) == {"Volume": "3.00"}


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_add_up_to_the_change_to_the_cent(seed):
    chance = random.Random(seed)
    kinds = [
        {},
        {"model": "big"},
        {"counted": Counted.PARTIAL},
        {"web_searches": 7},
        {"model": "gateway", "client_usd": Decimal("0.123456"), "client_usd_is_exact": True},
    ]
    before, after = (
        [
            chance.choice(kinds) | {name: chance.choice((0, chance.randrange(99_999))) for name in TOKEN_CLASSES}
            for _ in range(6)
        ]
        for _ in range(2)
    )
    comparison = compared(before, after)
    then, now = (round(each.spend_usd, 2) for each in (comparison.earlier_totals, comparison.totals))
    assert sum(cause.usd for cause in comparison.causes()) == now - then


def test_movers_rank_by_the_size_of_their_change_and_include_those_that_stopped():
    before = [{"input": 5 * MILLION, "project": "stopped"}, {"input": MILLION, "project": "steady"}]
    after = [{"input": MILLION, "project": "steady"}, {"input": 2 * MILLION, "project": "new"}]
    movers = compared(before, after).movers(MEASURED)
    assert [(mover.label, mover.change(MEASURED)) for mover in movers] == [("stopped", -15), ("new", 6)]


def test_a_project_pooled_in_one_period_is_no_mover():
    for number in range(10):
        earlier = [observation(project="large" if number < 5 else "shrinks", occurred_at=BEFORE)]
        later = observation(project="large" if number < 5 else f"small-{number % 2}" if number < 9 else "shrinks")
        record(person(f"p{number}@example.com"), *earlier, later)
    hidden = Viewer.lead(hide_people=True)
    comparison = compare(WEEK, {}, hidden, date(2026, 7, 1), "project")
    assert comparison.movers(MEASURED) == []


def test_an_unfinished_period_is_compared_with_as_many_days():
    assert period_before(WEEK, date(2026, 6, 10)) == Period(date(2026, 6, 1), date(2026, 6, 3))
    march = Period.around(date(2026, 3, 30), "month")
    assert period_before(march, date(2026, 3, 30)) == Period(date(2026, 2, 1), date(2026, 2, 28))
