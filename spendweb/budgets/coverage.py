"""Which budgets cover a person.

The queries of the budget check are written in SQL, because building them with the ORM takes longer than running them.
"""

from collections.abc import Iterable
from datetime import date

from django.db import connection
from django.db.models import QuerySet

from ingest.ledger.models import Place
from spendweb.accounts.memberships import during, team_id_sql
from spendweb.accounts.models import User
from spendweb.budgets.models import Budget, Scope

COVERING = f"""
    SELECT * FROM budgets_budget
    WHERE scope = ANY(%(scopes)s) OR user_id = %(user)s OR project_id = ANY(%(projects)s)
        OR team_id = {team_id_sql("%(user)s", "%(today)s")}
    ORDER BY name, id
"""
SESSION_PROJECTS = """
    SELECT DISTINCT session.id, place.project_id
    FROM ledger_agentsession session
    JOIN ledger_quarterhourrollup usage ON usage.session_id = session.id AND usage.requests > 0
    LEFT JOIN ledger_place place ON place.id = usage.place_id
    WHERE session.key = %s AND session.user_id = %s
"""


def covering(user: User, today: date, project_ids: Iterable[int] | None = None) -> list[Budget]:
    """Without `project_ids`, every project that the person has worked in counts."""
    if project_ids is None:
        project_ids = Place.objects.filter(user=user).values_list("project", flat=True)
    scopes = [Scope.ORGANISATION.value] if user.is_bot else [Scope.ORGANISATION.value, Scope.EACH_PERSON.value]
    values = {"scopes": scopes, "user": user.pk, "projects": list(project_ids), "today": today}
    return list(Budget.objects.raw(COVERING, values))


def people_covered(budget: Budget, today: date) -> QuerySet[User]:
    """The reverse of `covering`."""
    people = User.objects.filter(is_active=True, is_erased=False)
    if budget.user_id:
        return people.filter(pk=budget.user_id)
    if budget.team_id:
        return people.filter(pk__in=during(today).filter(team=budget.team_id).values("user"))
    if budget.project_id:
        return people.filter(pk__in=Place.objects.filter(project=budget.project_id).values("user"))
    return people.filter(is_bot=False) if budget.scope == Scope.EACH_PERSON else people


def session_and_projects(user: User, key: str) -> tuple[list[int], set[int]]:
    """The ids of the person's own sessions with this key, and of the projects that their requests went to."""
    with connection.cursor() as cursor:
        cursor.execute(SESSION_PROJECTS, [key, user.pk])
        rows = cursor.fetchall()
    return list({session for session, _ in rows}), {project for _, project in rows if project}
