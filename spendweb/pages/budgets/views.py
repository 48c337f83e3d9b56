"""Following and editing budgets."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from spendweb.budgets.alerts.audience import visible_alerts
from spendweb.budgets.forecast import forecasts, has_forecast
from spendweb.budgets.models import Budget, BudgetOverride, Channel
from spendweb.budgets.status import BudgetStatus, visible_budgets
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.pages.budgets.alerts import alert_rows
from spendweb.pages.budgets.charts import budget_chart
from spendweb.pages.budgets.forms import AddOverride, DeleteBudget, EndOverride, SaveBudget
from spendweb.pages.budgets.rows import budget_rows, person_rows
from spendweb.pages.ui.changes import change_button, change_page, saves_changes
from spendweb.pages.ui.viewer import viewer_of
from spendweb.visibility import Viewer

ALERTS_SHOWN = 5
ROWS_A_PAGE = 50


@require_safe
def budget_list(request: HttpRequest) -> HttpResponse:
    rows = budget_rows(signed_in(request), viewer_of(request), timezone.now())
    if search := request.GET.get("q", "").strip().casefold():
        rows = [row for row in rows if search in _searched_text(row.status.budget)]
    page = Paginator(rows, ROWS_A_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "search": search, "has_channels": Channel.objects.exists()}
    return render(request, "budgets/list.html", context)


def _searched_text(budget: Budget) -> str:
    named = (budget.name, budget.team, budget.project, budget.user, budget.user and budget.user.display_name)
    return " ".join(map(str, filter(None, named))).casefold()


@require_safe
def budget_detail(request: HttpRequest, pk: int) -> HttpResponse:
    user, viewer, now = signed_in(request), viewer_of(request), timezone.now()
    budget = get_object_or_404(visible_budgets(user, viewer, now), pk=pk)
    rows = person_rows([budget], user, viewer, now)
    row = next((row for row in rows if str(row.status.user_id) == request.GET.get("user")), rows[0])
    overrides = budget.overrides.filter(until__gt=now).select_related("user").order_by("until")
    people = [row for row in rows if row.whose] if viewer.sees_people else []
    context = {
        "budget": budget,
        "row": row,
        "status": row.status,
        "people": Paginator(people, ROWS_A_PAGE).get_page(request.GET.get("page")),
        "has_forecast": has_forecast(budget),
        "overrides": overrides if user.is_admin else overrides.filter(Q(user=None) | viewer.owners()),
        "alerts": alert_rows(visible_alerts(viewer).filter(budget=budget)[:ALERTS_SHOWN], viewer),
    }
    if user.is_admin and budget.enforce:
        context["override_form"] = form = AddOverride(request, budget)
        form.initial["user"] = row.status.user_id if row in people else None
    return render(request, "budgets/detail.html", context | _figures(row.status, viewer))


def _figures(status: BudgetStatus, viewer: Viewer) -> dict[str, Any]:
    if not (usage := status.usage):
        return {}
    without_price = usage.figures.unpriced_tokens - usage.figures.unknown_billing_tokens
    context = {"usage": usage, "figures": usage.figures, "without_price": without_price}
    if not (viewer.reads_everything or usage.user_id):
        return context  # A member gets no history of a group, because a day of it could be one other person's.
    reader, now = viewer if status.is_from_cells else Viewer.system(), timezone.now()
    forecast = next((forecast for _, forecast in forecasts([usage], reader, now, usage.user_id)), None)
    return context | {"forecast": forecast, "chart": budget_chart(usage, forecast, reader, now)}


@admin_required
@saves_changes
def budget_edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    budget = Budget() if pk is None else get_object_or_404(Budget, pk=pk)
    context = {"budget": budget, "has_channels": Channel.objects.exists()}
    changes: dict[str, Any] = {"save": SaveBudget} if pk is None else {"save": SaveBudget, "delete": DeleteBudget}
    return change_page(request, "budgets/edit.html", context, budget, **changes)


@admin_required
@saves_changes
def add_override(request: HttpRequest, pk: int) -> HttpResponse:
    budget = get_object_or_404(Budget, pk=pk)
    return change_button(request, AddOverride, budget, back=budget)


@admin_required
@saves_changes
def end_override(request: HttpRequest, pk: int) -> HttpResponse:
    override = get_object_or_404(BudgetOverride, pk=pk)
    return change_button(request, EndOverride, override, back=override.budget)
