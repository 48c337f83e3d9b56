import re
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from spendweb.visibility import Viewer
from tests.factories import JUNE, person

ROOT = Path(__file__).parents[2]
ZONE = ZoneInfo("UTC")
# Besides the policy, only the setting's own model, service, form and API may name it.
MAY_NAME_THE_SETTING = {
    "spendweb/visibility.py",
    "spendweb/accounts/models.py",
    "spendweb/accounts/organisation.py",
    "spendweb/api/accounts.py",
    "spendweb/pages/accounts/organisation.py",
    "spendweb/pages/templatetags/accounts_tags.py",  # Its label in the audit trail.
}


def files_with(pattern):
    folders = ("spendweb", "ingest", "pricing", "templates")
    paths = (
        path for folder in folders for kind in ("py", "html", "txt") for path in (ROOT / folder).rglob(f"*.{kind}")
    )
    return {
        str(path.relative_to(ROOT))
        for path in paths
        if "migrations" not in path.parts and re.search(pattern, path.read_text())
    }


def test_only_the_policy_reads_whether_people_are_visible():
    found = files_with(r"\bpeople_visible\b")
    assert "spendweb/visibility.py" in found
    assert found - MAY_NAME_THE_SETTING == set()


def test_only_the_policy_knows_the_size_of_the_smallest_group():
    assert files_with(r"(?i)smallest_group|(fewer than|at least) (five|5) people") == {"spendweb/visibility.py"}


def test_only_the_report_query_runs_the_sql_that_asks_no_policy():
    assert {Path(name).parent.name for name in files_with(r"spendweb\.reports\.(fetch|cells|hidden)\b")} == {"reports"}


@pytest.fixture
def ids(db):
    return [person(f"p{number}@example.com").pk for number in range(6)]


def test_a_member_sees_no_total_that_one_other_person_adds_to(ids):
    member, bot = Viewer(ids[0], False, True, ZONE), person("ci@example.com", is_bot=True).pk
    groups = ([ids[0]], ids[:2], [*ids[:2], bot], [ids[1]], ids[:3])
    assert [member.may_show_total(group) for group in groups] == [True, False, False, False, True]


def test_while_people_are_hidden_a_total_needs_five_besides_the_reader(ids):
    reader = Viewer(ids[0], False, False, ZONE)
    assert [reader.may_show_total(group) for group in (ids[:1], ids[:5], ids[1:], ids)] == [True, False, True, True]


def test_while_people_are_hidden_a_preview_covers_only_the_reader_and_bots(ids):
    admin, bot = Viewer(ids[0], True, False, ZONE), person("ci@example.com", is_bot=True).pk
    asked = ({}, {"model": ["x"]}, {"user": ids}, {"user": [ids[0], bot]}, {"bot": [True]})
    assert [admin.sees_in_full(filters) for filters in asked] == [False, False, False, True, True]


def test_while_people_are_hidden_a_moment_is_only_its_day_unless_it_is_ones_own(db):
    ann = person()
    reader = Viewer(ann.pk, True, False, ZONE)
    assert (reader.moment(JUNE), reader.moment(JUNE, ann)) == (date(2026, 6, 12), JUNE)
