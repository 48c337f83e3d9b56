"""Budgets, channels and spending for tests."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from ingest.ledger.models import Project
from spendweb.accounts.models import Membership, Organisation, Team
from spendweb.budgets import check as budget_check
from spendweb.budgets.channels.editing import save_channel
from spendweb.budgets.editing import save_budget
from spendweb.budgets.models import Budget, Channel
from spendweb.visibility import Viewer
from tests.factories import observation, person, record

NOW = datetime(2026, 6, 17, 12, 7, tzinfo=UTC)  # A Wednesday.
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def charge(usd, at=NOW - MINUTE, **fields):
    """A request of 100,000 tokens for which the biller returned this amount, so it needs no price book."""
    is_exact = "declared" not in fields  # An exact charge would show that it is pay per use.
    return observation(**{"client_usd": Decimal(usd), "client_usd_is_exact": is_exact, "occurred_at": at} | fields)


def spend(user, usd, at=NOW - MINUTE, **fields):
    record(user, charge(usd, at, **fields))


def budget(limit, period="month", name="Cap", **fields):
    if isinstance(fields.get("project"), str):
        fields["project"] = Project.objects.get(name=fields["project"])
    fields.setdefault("scope", next((name for name in ("user", "team", "project") if name in fields), "organisation"))
    return save_budget(Budget(name=name, limit=Decimal(limit), period=period, **fields), None)


def channel(kind="mail", destination="alerts@example.com", name="Alerts", **fields):
    return save_channel(Channel(name=name, kind=kind, destination=destination, **fields), None, NOW)


def team_of(*members, name="Shop"):
    team = Team.objects.create(name=name)
    Membership.objects.bulk_create(Membership(user=user, team=team, first_day=date(2020, 1, 1)) for user in members)
    return team


def crowd(size):
    return [person(f"dev{number}@example.com") for number in range(size)]


def organise(**settings):
    Organisation.objects.update_or_create(pk=1, defaults=settings)


def check(user, now=NOW, project="", session="", declared="", **values):
    return budget_check.check(
        budget_check.Caller(user, Viewer.of(user), project, session, values, declared), Viewer.system(), now
    )
