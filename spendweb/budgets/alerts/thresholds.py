"""Alerts about budgets: a threshold reached, or a limit that will not last."""

from datetime import timedelta
from decimal import Decimal

from spendweb.accounts.models import User
from spendweb.budgets import wording
from spendweb.budgets.alerts.run import AlertRun
from spendweb.budgets.forecast import forecasts, has_forecast
from spendweb.budgets.models import Alert, AlertKind, Budget, Meter, Scope
from spendweb.budgets.usage import BudgetUsage, all_budgets, read_usage
from spendweb.reports.figures import plain
from spendweb.visibility import Viewer

# A rolling figure goes up and down around a threshold, so it alerts again only after it was well below.
ALERTS_AGAIN_BELOW = Decimal("0.8")
GRACE = timedelta(days=2)  # A slow worker, or a change of time zone, may still look at a period that has ended.


def check_thresholds(run: AlertRun) -> None:
    for usage in read_usage(all_budgets().exclude(thresholds=[]), run.system, run.now):
        thresholds, key = usage.budget.thresholds, _key(AlertKind.THRESHOLD, usage)
        reached = max((level for level in thresholds if usage.has_reached(level)), default=0)
        told = run.level(key)
        if reached > told:
            title = "has reached its limit" if reached == 100 else f"has reached {reached}% of its limit"
            _fire(run, AlertKind.THRESHOLD, usage, title, "", {"threshold": reached})
            run.remember(key, reached, until=usage.window.end + GRACE if usage.window.days else None)
        elif usage.window.days is None:
            near = [level for level in thresholds if level <= told and usage.has_reached(level * ALERTS_AGAIN_BELOW)]
            if near:
                run.remember(key, max(near))


def check_forecasts(run: AlertRun) -> None:
    budgets = [budget for budget in all_budgets() if has_forecast(budget)]
    runs_out_on = {}
    for usage, forecast in forecasts(read_usage(budgets, run.system, run.now), run.system, run.now):
        budget, key = usage.budget, _key(AlertKind.FORECAST, usage)
        if budget.scope != Scope.EACH_PERSON:
            runs_out_on[budget.pk] = forecast.crosses_on
        if forecast.crosses_on and budget.forecast_alert and not run.level(key):
            title = f"is expected to run out on {wording.day(forecast.crosses_on)}"
            outlook = f"The forecast for the {budget.period} is about {wording.amount(budget, forecast.total)}."
            facts = {"forecast": plain(round(forecast.total, 2)), "crosses_on": forecast.crosses_on.isoformat()}
            _fire(run, AlertKind.FORECAST, usage, title, outlook, dict(facts))
            run.remember(key, until=usage.window.end + GRACE)
    for budget in budgets:
        if budget.runs_out_on != (day := runs_out_on.get(budget.pk)):
            Budget.objects.filter(pk=budget.pk, revision=budget.revision).update(runs_out_on=day)


def _key(kind: AlertKind, usage: BudgetUsage) -> str:
    period = usage.window.days.first if usage.window.days else "rolling"
    return f"{kind}:{usage.budget.pk}:{usage.budget.revision}:{usage.user_id}:{period}"


def _fire(
    run: AlertRun, kind: AlertKind, usage: BudgetUsage, news: str, outlook: str, facts: dict[str, object]
) -> None:
    budget = usage.budget
    user = User.objects.get(pk=usage.user_id) if usage.user_id else None
    whose = f" for {wording.one_line(user.display_name)}" if user else ""
    used, limit = (wording.amount(budget, value) for value in (usage.used, budget.limit))
    sentences = [f"{used} of {limit} used {wording.SO_FAR[budget.period]}."]
    if budget.meter == Meter.USD:
        sentences.append(wording.dollars_apart(usage.figures, measured_only=budget.measured_only))
        facts = facts | wording.dollar_facts(usage.figures)
    sentences += [outlook, "Agents are blocked at the limit." if budget.enforce else "This budget blocks nobody."]
    about = {"budget": budget.name, "budget_id": budget.pk, "user": user and user.email, "period": budget.period}
    is_small_group = not (user or Viewer.lead(run.organisation, hide_people=True).may_show_total(usage.adders))
    alert = Alert(
        kind=kind,
        title=f"The budget “{wording.one_line(budget.name)}”{whose} {news}",
        body=" ".join(filter(None, sentences)),
        path=budget.get_absolute_url() + (f"?user={user.pk}" if user and not budget.user else ""),
        facts=about | {"meter": budget.meter, "limit": plain(budget.limit), "used": plain(usage.used)} | facts,
        budget=budget,
        user=user,
        is_small_group=is_small_group,
    )
    run.fire(alert, usage.adders)
