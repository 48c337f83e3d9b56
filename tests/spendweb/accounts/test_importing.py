from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from pricing.book.models import Repricing
from pricing.plans.models import Plan, Seat
from spendweb.accounts import addresses, erasure, teams
from spendweb.accounts.importing import import_people
from spendweb.accounts.models import Organisation, Team, User
from spendweb.audit.models import Entry
from spendweb.cost_centres import rules
from spendweb.cost_centres.models import Allocation
from spendweb.sheets import SheetError
from tests.factories import JUNE, person

STAFF = """Staff list
Email;First name;Last name;Role;Team;Plan;Fee;From;Other emails;Desk
Ann@example.com;Ann;Lee;Lead;data;large;;01.05.2026;;4
ann@example.com;;;;Web;Small;19,99;01.02.2026;a.lee@example.org;4
bob@example.com;Bob;;;Data;;;;;5
"""


@pytest.fixture(autouse=True)
def _plans(db):
    Organisation.objects.create(pk=1, time_zone="Europe/Berlin")
    Plan.objects.create(name="Small", agent="codex", monthly_fee_usd=20)
    Plan.objects.create(name="Large", agent="codex", monthly_fee_usd=100)


def run(text, apply=True):
    return import_people(text.encode(), apply=apply, now=JUNE, actor=None)


def test_a_file_makes_people_teams_and_seats_whatever_the_order_of_its_rows():
    assert run(STAFF).ignored_columns == ["Desk"]
    ann = addresses.owner_of("a.lee@example.org")
    assert (ann.email, ann.name, ann.role) == ("ann@example.com", "Ann Lee", "lead")
    assert teams.history_of(ann) == ["Web from 2026-02-01 until 2026-04-30", "Data from 2026-05-01"]
    february, may = datetime(2026, 1, 31, 23, tzinfo=UTC), datetime(2026, 4, 30, 22, tzinfo=UTC)
    assert list(ann.seats.order_by("valid_from").values_list("monthly_fee_usd", "valid_from", "valid_to")) == [
        (Decimal("19.99"), february, may),
        (Decimal(100), may, None),
    ]


def test_the_preview_saves_nothing_and_says_what_the_import_does():
    preview = run(STAFF, apply=False)
    assert not any(model.objects.exists() for model in (User, Team, Seat, Entry))
    assert preview.changes[-1] == (5, "bob@example.com", ["New person: Bob, member", "New team: Data", "Team: Data"])
    assert run(STAFF) == preview


def test_other_spellings_of_a_team_make_no_second_team():
    run("email,team\nann@example.com,Data\nbob@example.com,data.\ncy@example.com,\uff24ata\n")
    assert Team.objects.get().memberships.count() == 3


def test_importing_again_changes_nothing():
    run(STAFF)
    entries, again = Entry.objects.count(), run(STAFF)
    assert (again.changes, again.warnings, again.unchanged, Entry.objects.count()) == ([], [], 3, entries + 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bob,,,,", "Line 3, column email: “bob” is not an email address."),
        ("bob@example.com,boss,,,", "Line 3, column role: “boss” is not one of: member, finance, lead, admin."),
        ("bob@example.com,,Medium,,", "Line 3, column plan: “Medium” is not one of the plans: Large, Small."),
        ("bob@example.com,,Small,-1,", "Line 3, column fee: “-1” is not dollars and cents from 0 to 1,000,000."),
        ("bob@example.com,,Small,,2020-01-01", "Line 3: The seat’s last day is before its first."),
        ("root@example.com,member,,,", "Line 3: root@example.com is the last admin. Make someone else an admin first."),
    ],
)
def test_one_bad_row_is_named_and_stops_the_whole_file(row, message):
    admin = person("root@example.com", "admin")
    assert run(f"email,role,plan,fee,until\nann@example.com,,,,\n{row}\n").errors == [message]
    assert list(User.objects.all()) == [admin]


def test_a_file_past_the_limit_is_refused_before_any_row_is_tried(django_assert_num_queries):
    with pytest.raises(SheetError, match="more than 5,000 rows"), django_assert_num_queries(0):
        run("email\n" + "ann@example.com\n" * 5001)


def test_five_hundred_people_take_few_queries_and_queue_one_repricing(django_assert_max_num_queries):
    rows = "".join(f"p{n}@example.com,Person {n},Team {n % 2},Small,R&D,46113\n" for n in range(500))
    with django_assert_max_num_queries(70):
        run(f"email,name,team,plan,cost center,from\n{rows}Total,500,,,,\n")
    assert (Seat.objects.count(), Allocation.objects.count(), Repricing.objects.count()) == (500, 500, 1)
    assert teams.history_of(addresses.owner_of("p1@example.com")) == ["Team 1 from 2026-04-01"]
    with django_assert_max_num_queries(70):
        run(
            "email,name,team,plan,cost center,from\n"
            + rows.replace("R&D,46113", "Sales,46143").replace("Person", "Ann")
        )
    second = addresses.owner_of("p1@example.com")
    assert (second.name, str(rules.rule_on(second, date(2026, 4, 30)).cost_centre)) == ("Ann 1", "R&D")
    assert (Seat.objects.count(), Allocation.objects.count()) == (1000, 1000)


def test_an_old_file_undoes_no_transfer_and_no_change_of_seat_or_cost_centre():
    old = "email,team,plan,cost centre\nann@example.com,Web,Small,Sales\n"
    run(old)
    run("email,team,plan,cost centre,from\nann@example.com,Data,Large,Research,2026-06-10\n")
    again = run(old)
    assert (again.changes, [len(warnings) for _, _, warnings in again.warnings]) == ([], [3])
    assert teams.history_of(person()) == ["Web until 2026-06-09", "Data from 2026-06-10"]
    assert [str(rules.rule_on(person(), date(2026, 6, day)).cost_centre) for day in (9, 12)] == ["Sales", "Research"]


def test_an_old_file_does_not_bring_back_an_erased_person():
    run(STAFF)
    erasure.erase(addresses.owner_of("bob@example.com"), now=JUNE, actor=None)
    ((line, _, (warning,)),) = run(STAFF).warnings
    assert (line, "was erased" in warning, addresses.owner_of("bob@example.com")) == (5, True, None)


def test_the_preview_warns_that_a_start_date_would_rewrite_team_history():
    run(STAFF)
    preview = run("Email,Department,Start date\nann@example.com,Data,2019-03-01\n", apply=False)
    assert "joined the company" in preview.file_warning
    assert preview.warnings[0][2] == ["This changes the past: their usage since 2019-03-01 moves from Web to Data."]


def test_a_seat_for_one_month_interrupts_the_ongoing_one():
    text = "email,plan,from,until\nann@example.com,Small,2026-01-01,\nann@example.com,Large,2026-11-01,2026-11-30\n"
    assert run(text).changes[-1][2] == [
        "Seat: Small at $20.00 a month from 2026-01-01 until 2026-10-31, "
        "then Large at $100.00 a month from 2026-11-01 until 2026-11-30, then Small at $20.00 a month from 2026-12-01"
    ]
    assert (run(text).changes, Seat.objects.count()) == ([], 3)
