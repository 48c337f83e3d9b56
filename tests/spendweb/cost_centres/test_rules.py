from datetime import date

import pytest
from django.core.exceptions import ValidationError

from spendweb.accounts import teams
from spendweb.audit.models import Entry
from spendweb.cost_centres import rules
from spendweb.cost_centres.models import CostCentre
from spendweb.reports.fees import fees
from spendweb.visibility import Viewer
from tests.factories import person
from tests.support.bills import JUNE, june
from tests.support.seats import seat

pytestmark = pytest.mark.django_db


def allocate(name, day=None, subject=None):
    return rules.allocate(subject or person(), name, day and june(day), actor=None)


def spans():
    found = rules.rules_of(person()).order_by("last_day")
    return [(str(rule.cost_centre), *(day and day.day for day in (rule.first_day, rule.last_day))) for rule in found]


def test_a_rule_runs_until_the_next_one_and_removing_it_brings_back_the_one_before():
    allocate("A")
    allocate("C", 20)
    middle = allocate("B", 10)
    assert spans() == [("A", None, 9), ("B", 10, 19), ("C", 20, None)]
    rules.remove(middle, actor=None)
    assert spans() == [("A", None, 19), ("C", 20, None)]


def test_a_rule_replaces_one_of_the_same_day_and_an_undated_one_replaces_all():
    allocate("A", 10)
    allocate("B", 10)
    assert spans() == [("B", 10, None)]
    allocate("C")
    assert spans() == [("C", None, None)]


def test_allocating_many_people_ends_their_running_rules():
    allocate("A")
    rules.allocate_first({person(): ("B", june(10))}, actor=None)
    assert spans() == [("A", None, 9), ("B", 10, None)]


def test_repeating_a_rule_in_any_letter_case_changes_nothing():
    for name, day in (("R&D", None), (" r&d ", None), ("R&D", 5)):
        allocate(name, day)
    assert (spans(), CostCentre.objects.count(), Entry.objects.count()) == ([("R&D", None, None)], 1, 1)


@pytest.mark.parametrize("name", ["", "unallocated", "Total", "a\0b", "x" * 201])
def test_a_name_that_would_confuse_a_statement_is_refused(name):
    with pytest.raises(ValidationError):
        allocate(name)


def test_a_seat_fee_follows_its_person_and_then_their_team():
    seat("ann", fee=30)
    team = teams.create("Web", actor=None)
    teams.assign(person(), team, today=date(2026, 7, 1), actor=None, first_day=june(6))
    by_team, own = allocate("Team", subject=team), allocate("Own", 11)
    rules.end(own, june(12), actor=None)
    centres = [None, by_team.cost_centre_id, own.cost_centre_id]
    assert [fees(JUNE, {"cost_centre": [each]}, Viewer.system(), JUNE.last).usd for each in centres] == [5, 23, 2]
