"""A question to the forecast: what if we add people, or move some to a plan? It needs to see people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from pricing.plans import days
from pricing.plans.models import Plan
from spendweb.insights.forecast.method import Trend
from spendweb.reports.fees import charges
from spendweb.reports.periods import Period
from spendweb.reports.spec import Row
from spendweb.visibility import Filters, Viewer


@dataclass(frozen=True)
class WhatIf:
    """In its methods, `recent` is the recent usage by user and agent."""

    start: date
    new_people: int = 0  # Each is like today's average active person, in usage and in seat fees.
    movers: frozenset[int] = frozenset()
    plan: Plan | None = None

    def usage(
        self, daily: Mapping[date, float], trend: Trend, recent: Sequence[Row], viewer: Viewer
    ) -> dict[date, float]:
        if not (whole := sum(row.figures.spend_usd for row in recent)):
            return dict(daily)
        people = [row for row in recent if row.group["user"] not in viewer.headcount.bots]
        covered = [
            row for row in people if self.plan and row.group["agent"] == self.plan.agent and not self.plan.usage_billed
        ]
        moved = sum(row.figures.spend_usd for row in covered if row.group["user"] in self.movers) / whole
        added = self.new_people * sum(row.figures.spend_usd for row in people) / whole / _active(recent, viewer)
        # Both are shares of today's usage, which the growth in people does not multiply.
        share = float(added - moved)
        return {
            day: max(amount * (1 + share * trend.people / trend.people_on(day)), 0) if day >= self.start else amount
            for day, amount in daily.items()
        }

    def more_fees_usd(
        self, period: Period, monthly_fees_usd: Decimal, recent: Sequence[Row], viewer: Viewer
    ) -> Decimal:
        if (first := max(self.start, period.first)) > period.last:
            return Decimal(0)
        monthly = self.new_people * monthly_fees_usd / _active(recent, viewer)
        replaced = Decimal(0)
        if self.plan and self.movers:
            monthly += len(self.movers) * (self.plan.monthly_fee_usd or 0)
            theirs: Filters = {"user": list(self.movers), "agent": [self.plan.agent]}
            seats = charges(Period(first, period.last), theirs, viewer, period.last)
            replaced = sum((seat.fee_usd for seat in seats), Decimal(0))
        return days.prorated_usd(monthly, days.months(first, period.last)) - replaced


def _active(recent: Sequence[Row], viewer: Viewer) -> int:
    return max(len({row.group["user"] for row in recent} - viewer.headcount.bots), 1)
