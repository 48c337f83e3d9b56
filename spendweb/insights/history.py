"""The usual shape of a person's or a project's sessions, to fill in an estimate."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from math import ceil
from statistics import median

from django.db.models import QuerySet

from ingest.ledger.models import Place, Project
from pricing.book.load import current_book
from spendweb.insights.estimate import LIMITS, Shape
from spendweb.insights.models import SessionProfile
from spendweb.reports.periods import Period
from spendweb.reports.query import run_report
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import TooFewPeople, Viewer

LATEST_SESSIONS = 200
FEWEST_TURNS = 3
TURNS_PERCENTILE = 0.8
USUAL_MODELS = 4


@dataclass(frozen=True)
class History:
    shape: Shape
    sessions: int


def visible_projects(viewer: Viewer) -> QuerySet[Project]:
    """A member knows only of those that they worked in."""
    places = Place.objects.all() if viewer.reads_everything else Place.objects.filter(viewer.owners())
    return Project.objects.filter(pk__in=places.values("project")).order_by("name")


def history(viewer: Viewer, project: Project | None = None) -> History | None:
    """Medians, and the 80th percentile of turns. Too few hidden people leave only the sessions open to the viewer."""
    # A fork starts with its parent's whole history.
    profiles = SessionProfile.objects.filter(turns__gte=FEWEST_TURNS, session__forked_from="").order_by("-day", "-pk")
    if project:
        profiles = profiles.filter(session__place__project=project)
    else:
        profiles = profiles.filter(session__user=viewer.user_id)
    rows = profiles.values_list("session__user", "prefix", "growth", "turns", "output")
    latest = list(rows[:LATEST_SESSIONS]) if viewer.reads_everything else []
    if not (latest and viewer.may_show_total(row[0] for row in latest)):
        latest = list(rows.filter(viewer.owners("session__user"))[:LATEST_SESSIONS])
    if not latest:
        return None
    _, prefixes, growths, turns, outputs = zip(*latest, strict=True)
    usual = {
        "prefix": median(prefixes),
        "growth": median(growths),
        "turns": sorted(turns)[ceil(TURNS_PERCENTILE * len(turns)) - 1],
        "output": median(outputs),
    }
    return History(Shape(**{name: min(round(value), LIMITS[name][1]) for name, value in usual.items()}), len(latest))


def usual_models(viewer: Viewer, today: date) -> list[str]:
    """Those with a price that were most used recently, among the usage open to the viewer."""
    query = ReportQuery.over(Period(today - timedelta(days=29), today), viewer.zone, "model")
    try:
        rows = run_report(query, viewer, labels=False).rows
    except TooFewPeople:
        rows = run_report(replace(query, filters={"user": [viewer.user_id]}), viewer, labels=False).rows
    names = [row.group["model"] for row in sorted(rows, key=lambda row: -row.figures.tokens) if not row.is_pooled]
    book = current_book()
    return [name for name in names if book.providers_of(name)][:USUAL_MODELS]
