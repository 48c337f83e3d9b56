"""Cost per solved task and per pull request, cost by branch, and recording an outcome from a session's page."""

from dataclasses import replace
from datetime import timedelta
from statistics import median
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from spendweb.insights import outcomes, task_costs
from spendweb.insights.models import LONGEST_TASK_KEY, PullRequest
from spendweb.insights.pull_requests.costs import Summary, outside_pull_requests
from spendweb.insights.pull_requests.hidden import monthly_summaries
from spendweb.insights.task_costs import GROUPINGS, Tasks, Unit, amount_in
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.insights.findings import common_context
from spendweb.pages.insights.task_charts import trend_chart, value_chart
from spendweb.pages.review.scope import Scope, explains_bad_queries, read_scope
from spendweb.pages.ui.changes import Change, change_button, saves_changes
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.export import report_csv
from spendweb.reports.periods import Period
from spendweb.reports.query import run_report

ROWS_A_PAGE = 25
UNIT_NAMES: dict[Unit, str] = {"usd": "Pay per use, in dollars", "tokens": "Subscription or unpriced, in tokens"}


@require_safe
@explains_bad_queries
def tasks_page(request: HttpRequest) -> HttpResponse:
    scope = read_scope(request)
    if not any(request.GET.get(name) for name in ("from", "to", "on", "period")):
        period = Period(scope.today - timedelta(days=task_costs.DEFAULT_DAYS - 1), scope.today)
        scope = replace(scope, period=period, never_used=False, refusal=None)
    tasks = Tasks(scope.query(), scope.viewer)
    units = [unit for unit in task_costs.UNITS if any(each.unit == unit for each in tasks.attempts)]
    asked = scope.option("show", task_costs.UNITS, "usd")
    unit: Unit = next((each for each in units if each == asked), units[0] if units else "usd")
    tables = {grouping: tasks.scores(grouping, unit) for grouping in GROUPINGS} if units else {}

    listed = [(task_costs.score(own[0].task, own, unit), own) for own in task_costs.by_task(tasks.attempts)]
    listed.sort(key=lambda pair: amount_in(unit, pair[0].figures), reverse=True)
    context = {
        "unit": unit,
        "units": [(UNIT_NAMES[each], scope.url(show=each), each == unit) for each in units],
        "tables": tables,
        "chart": value_chart(tables.get("model", []), unit),
        "page": Paginator(listed, ROWS_A_PAGE).get_page(request.GET.get("page")),
        "branches_url": scope.url_at(reverse("branches")),
        "knows_pull_requests": PullRequest.objects.exists(),
    }
    return render(request, "insights/tasks.html", context | _pull_requests(tasks, scope, unit) | common_context(scope))


def _pull_requests(tasks: Tasks, scope: Scope, unit: Unit) -> dict[str, Any]:
    if tasks.leaves_out_people:
        return {} if scope.filters else {"months": monthly_summaries(scope.period, scope.viewer)}
    if not tasks.pull_requests:
        return {}
    attempts = [each for each in tasks.attempts if each.pull_request and each.unit == unit]
    merged = [each for each in attempts if each.solved]
    outside, everything = outside_pull_requests(scope.query(), scope.viewer, tasks.attribution)
    whole = amount_in(unit, everything)
    return {
        "summary": Summary.of(tasks.pull_requests),
        "median": median(amount_in(unit, each.figures) for each in merged) if merged else None,
        "of_median": task_costs.score("", merged, unit),
        "outside": outside,
        "outside_share": amount_in(unit, outside) / whole if whole else None,
        "trend": trend_chart(attempts, scope.period, unit),
    }


@require_safe
@explains_bad_queries
def branches_page(request: HttpRequest) -> HttpResponseBase:
    scope = read_scope(request)
    query = scope.query("project", "branch")
    if scope.option("format", ("html", "csv"), "html") == "csv":
        return report_csv(run_report(query, scope.viewer), query, scope.user)
    context: dict[str, Any] = {"scope": scope, "tasks_url": scope.url_at(reverse("tasks"))}
    try:
        report = run_report(query, scope.viewer)
    except PermissionDenied as refusal:
        context["refusal"] = refusal
    else:
        page = Paginator(report.rows, 2 * ROWS_A_PAGE).get_page(request.GET.get("page"))
        context |= {"page": page, "totals": report.totals, "csv_url": scope.url(format="csv")}
    return render(request, "insights/branches.html", context)


class RecordOutcome(Change):
    audited = False
    task = forms.CharField(max_length=LONGEST_TASK_KEY)
    outcome = forms.ChoiceField(choices=[(each, each) for each in ("solved", "failed", "forget")])

    def apply(self) -> str:
        task, outcome = self.cleaned_data["task"], self.cleaned_data["outcome"]
        if outcome == "forget":
            outcomes.forget_outcome(task, self.subject)
            return "The outcome is removed."
        outcomes.record_outcome(task, outcome == "solved", [self.subject], timezone.now())
        return "The outcome is saved."


@saves_changes
def record(request: HttpRequest, pk: int) -> HttpResponse:
    sessions = outcomes.open_to_outcomes(viewer_of(request), is_admin=signed_in(request).is_admin)
    back = reverse("session", args=[pk], fragment="outcome")
    return change_button(request, RecordOutcome, get_object_or_404(sessions, pk=pk), back=back)
