"""The budget check: may this caller go on working? It reads only Postgres."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from ingest.ledger import projects
from ingest.ledger.models import Reason
from pricing.plans.billing import SUBSCRIPTION
from spendweb.accounts.models import User
from spendweb.budgets import wording
from spendweb.budgets.caller_billing import billing_of
from spendweb.budgets.coverage import covering, session_and_projects
from spendweb.budgets.models import Budget, Meter
from spendweb.budgets.overrides import RunningOverrides
from spendweb.budgets.recent_usage import recent_usage
from spendweb.budgets.status import BudgetStatus, status_of
from spendweb.budgets.usage import BudgetUsage, counted, filters_of
from spendweb.budgets.windows import QUARTER_HOUR, ROLLING, window_at
from spendweb.reports.query import ReportQuery, run_report
from spendweb.reports.wording import usd
from spendweb.visibility import Filters, Viewer

VALID_FOR_SECONDS = 15
# With less than this left, one agent could use it up while a "yes" is still trusted.
NEAR_LIMIT: dict[str, int] = {Meter.USD: 10, Meter.TOKENS: 5_000_000}


@dataclass(frozen=True)
class Caller:
    user: User
    viewer: Viewer
    project: str = ""
    session: str = ""
    values: Mapping[str, str] = field(default_factory=dict)  # By dimension: its agent, branch and tags.
    declared_billing: str = ""


@dataclass(frozen=True)
class Answer:
    statuses: list[BudgetStatus]
    valid_for_seconds: int
    headroom: dict[str, Decimal | None]  # By meter. None where nothing can block, or the figure is withheld.
    billing: str | None = None
    notice: str | None = None
    reason: str | None = None
    frees_at: datetime | None = None  # At the latest, if nothing more is used.

    @property
    def allowed(self) -> bool:
        return self.reason is None


@dataclass(frozen=True)
class _Limit:
    """A budget that can block the caller."""

    usage: BudgetUsage
    status: BudgetStatus
    unknown_usd: Decimal  # The caller's own usage of unknown billing, at its pay-per-use value.

    @property
    def meter(self) -> str:
        return self.usage.budget.meter

    @property
    def left(self) -> Decimal:
        return self.usage.budget.limit - self.usage.used - self.unknown_usd

    @property
    def is_near(self) -> bool:
        return self.left < NEAR_LIMIT[self.meter]


def check(caller: Caller, system: Viewer, now: datetime) -> Answer:
    user = caller.user
    session_ids, project_ids = session_and_projects(user, caller.session) if caller.session else ([], set())
    if caller.project and (named := projects.find(caller.project)):
        project_ids.add(named.pk)
    budgets = covering(user, now.astimezone(system.zone).date(), project_ids)
    budgets = [budget for budget in budgets if _fits_filters(budget, caller, session_ids, system, now)]

    usages = recent_usage(budgets, user.pk, system, now)
    at_risk = [
        each.budget for each in usages if each.budget.enforce and each.least_left < NEAR_LIMIT[each.budget.meter]
    ]
    overrides = RunningOverrides(at_risk, now)
    statuses = [status_of(usage, usages, caller.viewer, overrides, is_covered=True) for usage in usages]
    limits = [
        _Limit(usage, status, usage.unknown_billing_usd(user.pk))
        for usage, status in zip(usages, statuses, strict=True)
        if usage.budget.enforce and not status.override_until
    ]
    valid_for_seconds = 0 if any(limit.is_near and limit.meter != Meter.USD for limit in limits) else VALID_FOR_SECONDS
    billing = notice = None
    if near := [limit for limit in limits if limit.is_near and limit.meter == Meter.USD]:
        billing = billing_of(user.pk, session_ids, caller.values.get("agent", ""), caller.declared_billing, now)
        if billing == SUBSCRIPTION:
            limits = [limit for limit in limits if limit.meter != Meter.USD]
        else:
            valid_for_seconds = 0
            notice = _unknown_billing_notice(max(near, key=lambda limit: limit.unknown_usd), user, system)
    headroom = {meter: _headroom([limit for limit in limits if limit.meter == meter]) for meter in Meter.values}
    if not (used_up := [limit for limit in limits if limit.left <= 0]):
        return Answer(statuses, valid_for_seconds, headroom, billing, notice)

    frees_at, last = max(((_frees_at(each, user, system, now), each) for each in used_up), key=lambda pair: pair[0])
    reason = _reason(last, frees_at.astimezone(system.zone), notice)
    return Answer(statuses, 0, headroom, billing, notice, reason, frees_at)


def _fits_filters(budget: Budget, caller: Caller, session_ids: list[int], system: Viewer, now: datetime) -> bool:
    """What the caller says decides. For the other filters, their session must have usage that matches."""
    if any(caller.values[name] not in values for name, values in budget.filters.items() if name in caller.values):
        return False
    if not (unsaid := {name: values for name, values in budget.filters.items() if name not in caller.values}):
        return True
    own = {"session": session_ids} if caller.session else {"user": [caller.user.pk]}
    window = window_at(budget.period, now, system.zone)
    query = ReportQuery(window.start, window.end, system.zone, filters=unsaid | own, only=("requests",))
    return run_report(query, system, labels=False).totals.requests > 0


def _headroom(limits: list[_Limit]) -> Decimal | None:
    if not limits or any(limit.status.withheld for limit in limits):
        return None
    return max(min(limit.left for limit in limits), Decimal(0))


def _unknown_billing_notice(limit: _Limit, user: User, system: Viewer) -> str | None:
    if not limit.unknown_usd:
        return None
    window = limit.usage.window
    own: Filters = {"user": [user.pk], "reason": [Reason.BILLING_UNKNOWN.value]}
    query = ReportQuery(window.start, window.end, system.zone, ("agent",), own)
    rows = run_report(query, system, labels=False).rows
    agent = max(rows, key=lambda row: row.figures.if_metered_usd).group["agent"] if rows else ""
    answer = shlex.quote(f"{wording.one_line(agent)}={SUBSCRIPTION}" if agent else SUBSCRIPTION)
    return (
        f"Spendweb does not know how some of your usage is paid for, so it counts it as {usd(limit.unknown_usd)}. "
        f"If your plan covers it, run `spendweb-push login --billing {answer}`."
    )


def _frees_at(limit: _Limit, user: User, system: Viewer, now: datetime) -> datetime:
    budget, window = limit.usage.budget, limit.usage.window
    if window.days:
        return window.end
    length, left = ROLLING[budget.period], limit.left
    # The exact time would tell when others worked, so it is withheld with the figures.
    if not limit.status.withheld:
        filters = filters_of(budget, user.pk)
        query = ReportQuery(window.start, window.end, system.zone, ("quarter_hour", "user"), filters)
        for row in run_report(query, system, labels=False).rows:
            left += counted(budget, row.figures)
            left += row.figures.if_metered_usd if limit.unknown_usd and row.group["user"] == user.pk else 0
            if left > 0:
                return min(row.group["quarter_hour"] + QUARTER_HOUR, now) + length
    return now + length


def _reason(limit: _Limit, frees_at: datetime, notice: str | None) -> str:
    budget, usage = limit.usage.budget, limit.status.usage
    use = f"its limit is {wording.limit(budget)}."
    if usage:
        used, most = (wording.amount(budget, value) for value in (usage.used + limit.unknown_usd, budget.limit))
        use = f"{used} of {most} {wording.SO_FAR[budget.period]}."
        if budget.meter == Meter.USD and not limit.unknown_usd:
            use += " " + wording.dollars_apart(usage.figures, measured_only=budget.measured_only)
    resets = "It resets at" if limit.usage.window.days else "You can go on by"
    sentences = [
        f"The budget “{wording.one_line(budget.name)}” is used up: {use}",
        notice if limit.unknown_usd else "",
        f"{resets} {frees_at:%H:%M %Z} on {wording.day(frees_at)}. To go on sooner, ask an admin for an override.",
    ]
    return " ".join(filter(None, sentences))
