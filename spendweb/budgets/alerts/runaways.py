"""Alerts about a session or a bot that used too much in the last hour, or far more than usual."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from ingest.ledger.models import AgentSession
from spendweb.accounts.models import User
from spendweb.budgets import wording
from spendweb.budgets.alerts.run import AlertRun
from spendweb.budgets.models import Alert, AlertKind, Period, RunawayRule
from spendweb.budgets.windows import window_at
from spendweb.reports.figures import Figures, plain
from spendweb.reports.query import ReportQuery, run_report
from spendweb.reports.wording import tokens, usd

LOOK_BACK = timedelta(days=7)
FEWEST_HOURS = 3
ALERTS_AGAIN_BELOW = Decimal("0.5")

# A user and a session. All of a bot's usage is one spender, as is a person's usage outside any session.
Spender = tuple[int, int | None]


@dataclass
class _Hour:
    figures: Figures
    session_id: int | None  # The largest, where there are several.


def check_runaways(run: AlertRun) -> None:
    rule, bots = RunawayRule.current(), run.system.headcount.bots
    window = window_at(Period.LAST_HOUR, run.now, run.system.zone)
    query = ReportQuery(window.start, window.end, run.system.zone, ("user", "session"))
    hours: dict[Spender, _Hour] = {}
    for row in run_report(query, run.system, labels=False).rows:
        hour = hours.setdefault(_spender(row.group, bots), _Hour(Figures(), row.group["session"]))
        hour.figures += row.figures

    scales = {spender: ALERTS_AGAIN_BELOW if run.level(_key(spender)) else Decimal(1) for spender in hours}
    # The history is read only where it could change the answer.
    doubtful = [
        spender
        for spender, hour in hours.items()
        if rule.times_usual
        and hour.figures.spend_usd >= rule.unusual_from_usd * scales[spender]
        and not _cause(hour.figures, rule, None, scales[spender])
    ]
    usual = _usual_hours(doubtful, bots, window.start, run) if doubtful else {}
    for spender, hour in hours.items():
        if cause := _cause(hour.figures, rule, usual.get(spender), scales[spender]):
            if not run.level(_key(spender)):
                _fire(run, spender[0], hour, cause)
            run.remember(_key(spender))


def _spender(group: dict[str, int], bots: frozenset[int]) -> Spender:
    return group["user"], None if group["user"] in bots else group["session"]


def _key(spender: Spender) -> str:
    return f"{AlertKind.RUNAWAY}:{spender[0]}:{spender[1]}"


def _cause(figures: Figures, rule: RunawayRule, usual_usd: Decimal | None, scale: Decimal) -> str:
    if rule.usd_per_hour and figures.spend_usd >= rule.usd_per_hour * scale:
        return f"The alert is set at {usd(rule.usd_per_hour)} an hour."
    if rule.tokens_per_hour and figures.tokens >= rule.tokens_per_hour * scale:
        return f"The alert is set at {tokens(rule.tokens_per_hour)} tokens an hour."
    if rule.times_usual and usual_usd and figures.spend_usd >= usual_usd * rule.times_usual * scale:
        return f"That is {figures.spend_usd / usual_usd:,.0f} times its usual busy hour of {usd(usual_usd)}."
    return ""


def _usual_hours(
    spenders: list[Spender], bots: frozenset[int], before: datetime, run: AlertRun
) -> dict[Spender, Decimal]:
    """The 90th percentile of the hours with spend. For a new session, its owner's other sessions stand in."""
    end = before.replace(minute=0, second=0, microsecond=0)
    users = list({user for user, _ in spenders})
    query = ReportQuery(end - LOOK_BACK, end, run.system.zone, ("user", "session", "quarter_hour"), {"user": users})
    spent: dict[Spender, dict[datetime, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for row in run_report(query, run.system, labels=False).rows:
        if row.figures.spend_usd:
            spent[_spender(row.group, bots)][row.group["quarter_hour"].replace(minute=0)] += row.figures.spend_usd
    usual = {}
    for spender in spenders:
        amounts = list(spent[spender].values())
        if len(amounts) < FEWEST_HOURS:
            amounts = [amount for (user, _), hours in spent.items() if user == spender[0] for amount in hours.values()]
        if len(amounts) >= FEWEST_HOURS:
            usual[spender] = sorted(amounts)[(len(amounts) - 1) * 9 // 10]
    return usual


def _fire(run: AlertRun, user_id: int, hour: _Hour, cause: str) -> None:
    user, figures = User.objects.get(pk=user_id), hour.figures
    if user.is_erased:
        return
    session = AgentSession.objects.filter(pk=hour.session_id).first() if hour.session_id else None
    name = wording.one_line(user.display_name)
    if user.is_bot:
        title = f"Runaway bot: {name}"
    else:
        title = (
            f"Runaway {wording.one_line(session.agent)} session of {name}" if session else f"Runaway usage by {name}"
        )
    used = f"{tokens(figures.tokens)} tokens in {figures.requests:,} requests"
    if figures.spend_usd:
        body = f"{usd(figures.spend_usd)} in the last hour, for {used}. {wording.dollars_apart(figures)} {cause}"
    else:
        column = "on a subscription" if figures.subscription_tokens == figures.tokens else "with no known cost"
        body = f"{used} in the last hour, {column}. {cause}"
    facts = {"user": user.email, "session": session and session.key, "tokens": figures.tokens}
    alert = Alert(
        kind=AlertKind.RUNAWAY,
        title=title,
        body=f"{body} Check that it is not stuck in a loop.",
        path=f"/sessions/{session.pk}" if session else f"/people/{user.pk}",
        facts=facts | {"used": plain(figures.spend_usd)} | wording.dollar_facts(figures),
        user=user,
    )
    run.fire(alert)
