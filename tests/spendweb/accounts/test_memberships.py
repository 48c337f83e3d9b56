from datetime import date, timedelta

import pytest
from django.db import connection

from spendweb.accounts import memberships, teams
from tests.factories import person

pytestmark = pytest.mark.django_db


def june(day):
    return date(2026, 6, day)


def test_python_and_sql_agree_on_every_day_around_a_gap_and_a_transfer():
    ann, web, data = person(), teams.create("Web", actor=None), teams.create("Data", actor=None)
    for team, first, last in ((web, june(2), june(3)), (data, june(5), june(5)), (web, june(6), None)):
        teams.assign(ann, team, today=june(9), actor=None, first_day=first, last_day=last)
    expected = [None, web.pk, web.pk, None, data.pk, web.pk, web.pk]
    days, calendar = [june(1) + timedelta(n) for n in range(7)], memberships.TeamCalendar()

    assert [calendar.team_id(ann.pk, day) for day in days] == expected
    assert [memberships.during(day).values_list("team", flat=True).first() for day in days] == expected
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT membership.team_id, {memberships.team_id_sql(str(ann.pk), 'day')} FROM unnest(%s) day "
            f"{memberships.join_sql(str(ann.pk), 'day')} ORDER BY day",
            [days],
        )
        assert cursor.fetchall() == [(team, team) for team in expected]
    assert list(calendar.spans(ann.pk, june(1), june(4))) == [
        (None, june(1), june(1)),
        (web.pk, june(2), june(3)),
        (None, june(4), june(4)),
    ]
