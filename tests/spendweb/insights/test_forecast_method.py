"""Made-up histories whose truth is known. `pytest -s` on this file prints the figures of docs/forecast.md."""

import random
from datetime import date, timedelta
from statistics import median

import pytest

from spendweb.insights.forecast.method import History, trend_of

TODAY = date(2026, 6, 1)  # A Monday.
WEEKDAYS = (1, 1, 1, 1, 1, 0.1, 0.1)
ROUNDS = 100
# For a day counted from today: how many people work, and how much each uses.
SHAPES = {
    "flat": lambda day, event: (20, 1),
    "growing": lambda day, event: (20 + (day + 84) // 7, 1),
    "rising": lambda day, event: (20, 1 + 0.1 * (day + 84) / 7),
    "step": lambda day, event: (20, 1.5 if day >= event else 1),
    "holiday": lambda day, event: (4 if event <= day < event + 7 else 20, 1),
}


def on(number):
    return TODAY + timedelta(days=number)


def steady(days=84, people=lambda day: 10, amount=lambda day: 1, **more):
    numbers = range(-days, 0)
    amounts = {on(n): people(n) * amount(n) * 10.0 * (on(n).weekday() < 5) for n in numbers}
    return History(amounts, {on(n): set(range(people(n))) for n in numbers}, **more)


def four_weeks(history):
    trend = trend_of(history, TODAY)
    return trend.range_of(trend.daily(on(27)))


def test_a_flat_history_goes_on_by_weekday():
    daily = trend_of(steady(), TODAY).daily(on(6), rest_of_today=0.25)
    assert list(daily.values()) == pytest.approx([25, 100, 100, 100, 100, 0, 0])


def test_one_more_person_each_week_goes_on():
    # The last week had 21 people, so the next four have 22 to 25, at $50 each.
    assert four_weeks(steady(people=lambda day: 22 + day // 7)).expected == pytest.approx(94 * 50, rel=0.01)


def test_half_of_a_steady_rise_in_each_persons_use_is_expected_and_the_range_holds_all_of_it():
    # The last week cost $1,050, and each week $50 more than the one before.
    found = four_weeks(steady(amount=lambda day: 2.2 + 0.1 * (day // 7)))
    assert 4 * 1050 < found.expected < 1100 + 1150 + 1200 + 1250 < found.high


def test_a_team_that_joined_at_once_is_not_taken_for_growth():
    assert four_weeks(steady(people=lambda day: 20 if day >= -35 else 10)).expected == pytest.approx(4000)


def test_a_holiday_week_widens_the_range_and_leaves_the_figure():
    found = four_weeks(steady(people=lambda day: 2 if day >= -7 else 10))
    assert found.expected == pytest.approx(2000)
    assert found.high > four_weeks(steady()).high


def test_a_past_price_cut_counts_at_once_and_an_announced_one_from_its_day():
    def level(day):
        return 2 if day < on(-7) else 1 if day < on(14) else 0.5

    assert four_weeks(steady(amount=lambda day: level(on(day)), price_level=level)).expected == pytest.approx(1500)


def test_a_short_history_gives_no_forecast_and_a_longer_one_looks_further():
    assert trend_of(steady(13), TODAY) is None
    assert trend_of(History({on(-30): 5.0, on(-2): 5.0}), TODAY) is None
    reach = [[trend_of(steady(days), TODAY).reaches(on(n)) for n in (30, 91, 183)] for days in (14, 28, 56)]
    assert reach == [[True, False, False], [True, True, False], [True, True, True]]


def made_up(shape, seed):
    """People's days vary by about 60%, and whole weeks by 8%. The step or holiday may lie before or after today."""
    chance = random.Random(seed)
    event, amounts, people = chance.randrange(-77, 30), {}, {}
    for number in range(-84, 183):
        if number % 7 == 0:
            week = chance.gauss(1, 0.08)
        count, size = SHAPES[shape](number, event)
        usual = count * size * week * WEEKDAYS[number % 7]
        amounts[on(number)] = max(usual * chance.gauss(1, 0.6 / count**0.5), 0)
        people[on(number)] = set(range(count))
    return History(amounts, people)


@pytest.mark.parametrize(
    ("shape", "least_held", "worst_error"),
    [("flat", 75, 0.08), ("growing", 75, 0.08), ("rising", 50, 0.3), ("step", 50, 0.12), ("holiday", 75, 0.1)],
)
def test_the_range_holds_about_as_often_as_it_claims(shape, least_held, worst_error):
    histories = [made_up(shape, seed) for seed in range(ROUNDS)]
    trends = [trend_of(history, TODAY) for history in histories]
    for name, first, last in (("month", 0, 29), ("quarter", 0, 90), ("next quarter", 91, 182)):
        held, errors, widths = 0, [], []
        for history, trend in zip(histories, trends, strict=True):
            days = {day: amount for day, amount in trend.daily(on(last)).items() if day >= on(first)}
            found, truth = trend.range_of(days), sum(history.amounts[day] for day in days)
            held += found.low <= truth <= found.high
            errors.append(abs(found.expected / truth - 1))
            widths.append(found.high / found.expected - 1)
        print(f"{shape}, {name}: held {held}%, off by {median(errors):.0%}, range ±{median(widths):.0%}")
        assert held >= least_held
        assert median(errors) < worst_error
        assert median(widths) < 0.5  # A range that always holds by being huge is of no use.
