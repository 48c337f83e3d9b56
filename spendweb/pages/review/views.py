from django import forms
from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from ingest.drift.log import current_drift
from ingest.sources.drift import ADVICE
from spendweb.audit.log import record
from spendweb.pages.accounts.guards import lead_required, signed_in
from spendweb.pages.review import tables
from spendweb.pages.review.dashboard import dashboard, stack_of
from spendweb.pages.review.scope import explains_bad_queries, read_scope
from spendweb.pages.review.timeline import step_of
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.reports import weekly_email
from spendweb.reports.coverage import coverage, held_count
from spendweb.reports.dimensions import dimension
from spendweb.reports.export import csv_name, csv_response, report_csv
from spendweb.reports.models import WeeklyMail
from spendweb.reports.periods import BadQuery
from spendweb.reports.query import run_report

PEOPLE_A_PAGE = 50


@require_safe
@explains_bad_queries
def review(request: HttpRequest) -> HttpResponse:
    if not signed_in(request).reads_everything:
        return redirect(reverse("me", query=request.GET))
    return dashboard(read_scope(request), "review/organisation.html")


@require_safe
@explains_bad_queries
def table_csv(request: HttpRequest) -> HttpResponseBase:
    """One of the tables with all its rows, or the chart's bars."""
    scope, table = read_scope(request), request.GET.get("table") or "days"
    if table == "days":
        query = scope.query(step_of(scope.period), *([stack_of(scope)] if "stack" in request.GET else []))
    elif table in tables.KINDS or dimension(table).is_public:
        query = tables.query_of(tables.kind_of(table), scope)
    else:
        raise BadQuery(f"“table” takes a dimension or one of: {', '.join(tables.KINDS)}.")
    return report_csv(run_report(query, scope.viewer), query, scope.user)


@require_safe
@lead_required
@explains_bad_queries
def coverage_page(request: HttpRequest) -> HttpResponseBase:
    scope, now = read_scope(request), timezone.now()
    team = scope.filters.get("team", [None])[0] if scope.viewer.sees_people else None
    found = coverage(scope.period, scope.viewer, now, team)
    named = found.named if found else []
    if scope.option("format", ("html", "csv"), "html") == "csv":
        record(scope.user, "exports", "exported", "Who is reporting")
        rows = (
            (each.email, each.status, each.heard_at and timezone.localtime(each.heard_at).isoformat()) for each in named
        )
        return csv_response(csv_name("reporting", scope.period), ("user", "standing", "last_heard_at"), rows)
    context = {
        "scope": scope,
        "coverage": found,
        "page": Paginator(named, PEOPLE_A_PAGE).get_page(request.GET.get("page")),
        "held": held_count(scope.query(), scope.viewer),
        "format_changes": current_drift(now),
        "format_advice": ADVICE,
        "csv_url": scope.url(format="csv"),
    }
    return render(request, "review/coverage_page.html", context)


class ChooseWeeklyEmail(Change):
    audited = False
    wanted = forms.ChoiceField(choices=[("yes", "Yes"), ("no", "No")])

    def apply(self) -> str:
        weekly_email.set_wanted(self.actor, self.cleaned_data["wanted"] == "yes")
        return "You will get the weekly email." if self.actor.wants_weekly_mail else "The weekly email is off."


@saves_changes
def weekly_email_page(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    context = {
        "email": weekly_email.compose(user, timezone.now()),
        "latest": WeeklyMail.objects.filter(user=user).order_by("week").last(),
        "mail_enabled": settings.MAIL_ENABLED,
        "hour": weekly_email.SENDING_HOUR,
    }
    return change_page(request, "review/weekly_email_page.html", context, choose=ChooseWeeklyEmail)
