"""Alerts about how usage is billed: a model that has no price, and a seat holder who pays per use."""

from datetime import UTC, datetime, timedelta

from ingest.ledger.models import Column, Reason
from pricing.plans.models import Seat
from spendweb.budgets import wording
from spendweb.budgets.alerts.run import AlertRun
from spendweb.budgets.models import Alert, AlertKind
from spendweb.reports.figures import Figures
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.reports.wording import tokens, usd

RECENT = timedelta(days=3)  # Long enough for a laptop that was shut over a weekend; older usage is history.
FOR_EVER = datetime(9000, 1, 1, tzinfo=UTC)
SEAT_QUIET_FOR = timedelta(days=30)
MODELS_NAMED = 10
# A request with one of the last two reasons may lack a price as well.
NO_RATE = [Reason.NO_MODEL, Reason.NO_DATE, Reason.CLIENT_FIGURE, Reason.BILLING_UNKNOWN]


def _recent_days(run: AlertRun) -> Period:
    today = run.now.astimezone(run.system.zone).date()
    return Period(today - RECENT, today)


def check_unpriced_models(run: AlertRun) -> None:
    """Models that appear together share one alert."""
    query = ReportQuery.over(_recent_days(run), run.system.zone, "provider", "model", card=[None], reason=NO_RATE)
    new = set()
    for row in run_report(query, run.system, labels=False).rows:
        name = wording.one_line(f"{row.group['model'] or 'unnamed'} ({row.group['provider'] or 'unknown provider'})")
        key = f"{AlertKind.UNPRICED_MODEL}:{name}"
        if row.figures.tokens and not run.level(key):
            new.add(name)
            run.remember(key, until=FOR_EVER)
    if not (names := sorted(new)):
        return
    named, others = names[:MODELS_NAMED], len(names) - MODELS_NAMED
    listed = ", ".join(named) + (f" and {others:,} more" if others > 0 else "")
    alert = Alert(
        kind=AlertKind.UNPRICED_MODEL,
        title=f"No price for the model {listed}" if len(names) == 1 else f"No price for {len(names):,} new models",
        body=f"Costs and dollar budgets may leave out the usage of {listed}. An admin can add the price.",
        path="/prices/unpriced",
        facts={"models": named},
    )
    run.fire(alert)


def check_seat_holders(run: AlertRun) -> None:
    start, end = _recent_days(run).bounds(run.system.zone)
    running = Seat.objects.filter(valid_from__lte=run.now).exclude(valid_to__lte=run.now)
    # The latest to start decides, as it does for billing.
    seats = {(s.user_id, s.plan.agent): s for s in running.select_related("plan", "user").order_by("valid_from")}
    if not seats:
        return
    for (user_id, agent), figures in _metered(run, start, end, {}).items():
        seat, key = seats.get((user_id, agent)), f"{AlertKind.SEAT_ON_API_KEY}:{user_id}:{agent}"
        if seat is None or seat.plan.usage_billed or run.level(key):
            continue
        if seat.valid_from > start:  # What they paid before they had the seat needs no alert.
            since = _metered(run, seat.valid_from, end, {"user": [user_id]})
            if (user_id, agent) not in since:
                continue
            figures = since[user_id, agent]
        name, plan = wording.one_line(seat.user.display_name), wording.one_line(seat.plan)
        alert = Alert(
            kind=AlertKind.SEAT_ON_API_KEY,
            title=f"{name} has a seat but uses {wording.one_line(agent)} with an API key",
            body=f"{usd(figures.spend_usd)} for {tokens(figures.tokens)} tokens was paid per use in the last few days, "
            f"on top of the {plan} seat. {wording.dollars_apart(figures)} "
            "Check whether an API key in the environment overrides the plan's sign-in.",
            path=f"/people/{user_id}",
            facts={"user": seat.user.email, "agent": agent, "plan": seat.plan.name} | wording.dollar_facts(figures),
            user=seat.user,
        )
        run.fire(alert)
        run.remember(key, until=run.now + SEAT_QUIET_FOR)


def _metered(
    run: AlertRun, start: datetime, end: datetime, filters: dict[str, list[int]]
) -> dict[tuple[int, str], Figures]:
    columns = {"column": [Column.MEASURED, Column.ESTIMATED]}
    query = ReportQuery(start, end, run.system.zone, ("user", "agent"), {**filters, **columns})
    rows = run_report(query, run.system, labels=False).rows
    return {(row.group["user"], row.group["agent"]): row.figures for row in rows if row.figures.spend_usd}
