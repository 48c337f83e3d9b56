"""Sessions with given turns, and what the findings make of them."""

from datetime import date, timedelta

from ingest.ledger.models import AgentSession
from ingest.records import SessionFacts
from spendweb.accounts.models import Organisation
from spendweb.insights.findings import Comparisons, savings
from spendweb.insights.refresh import refresh
from spendweb.reports.periods import Period
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import Viewer
from tests.factories import JUNE, observation, person, record

WEEK = Period.around(date(2026, 6, 12), "week")


def session(*turns, user=None, key="s1", project="shop", marks=(), **shared):
    """Each turn is the fields of a request; `pause` is the minutes since the last, by default one."""
    user, at, requests = user or person(), JUNE, []
    for turn in turns:
        fields = {"input": 0, "session": key} | shared | turn
        at += timedelta(minutes=fields.pop("pause", 1))
        requests.append(observation(occurred_at=at, **fields))
    facts = SessionFacts("claude-code", key, project=project)
    record(user, *requests, sessions=[facts], marks=list(marks))
    return AgentSession.objects.get(user=user, key=key)


def looking_at(looking=None, period=WEEK, **filters):
    """A query and a viewer, once the sums are up to date."""
    refresh()
    viewer = Viewer.of(looking) if looking else Viewer.system()
    return ReportQuery.over(period, viewer.zone, **filters), viewer


def findings(looking=None, **filters):
    asked = looking_at(looking, **filters)
    found = [*savings(*asked, by_model=True), *Comparisons(*asked, JUNE + timedelta(days=30)).findings]
    return {each.key: each for each in found}


def people(count):
    return [person(f"dev{number}@example.com") for number in range(count)]


def lead():
    return person("lead@example.com", "lead")


def change_organisation(**settings):
    organisation = Organisation.current()
    for name, value in settings.items():
        setattr(organisation, name, value)
    organisation.save()
