"""Seat fees, prorated by day. They are real money of their own: never spread over tokens, and in no total of spend."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import pairwise

from pricing.plans import days
from pricing.plans.models import Seat
from spendweb.accounts.memberships import TeamCalendar
from spendweb.cost_centres.models import Allocation
from spendweb.reports.figures import ZERO
from spendweb.reports.periods import ONE_DAY, Period
from spendweb.visibility import Filters, Viewer

# A fee belongs to a person and an agent. It has no project, model or session.
_SEAT_FIELDS = {"user": "user", "agent": "plan__agent", "bot": "user__is_bot"}
FEE_FILTERS = {*_SEAT_FIELDS, "team", "cost_centre"}


@dataclass(frozen=True)
class Charge:
    """The days of one seat that lie in a period."""

    seat_id: int
    user_id: int
    agent: str
    plan: str
    usage_billed: bool
    monthly_fee_usd: Decimal
    first: date
    last: date

    @property
    def fee_usd(self) -> Decimal:
        return days.prorated_usd(self.monthly_fee_usd, days.months(self.first, self.last))


@dataclass(frozen=True)
class Fees:
    usd: Decimal
    seats: int


def fees(period: Period, filters: Filters, viewer: Viewer, today: date) -> Fees | None:
    """The total through today. None if there is no seat, a filter does not apply to fees, or it may not be shown."""
    if filters.keys() - FEE_FILTERS:
        return None
    found = charges(period, filters, viewer, today)
    if not found or not viewer.may_show_total({each.user_id for each in found}):
        return None
    return Fees(sum((each.fee_usd for each in found), ZERO), len({each.seat_id for each in found}))


def charges(period: Period, filters: Filters, viewer: Viewer, today: date) -> list[Charge]:
    """Through today, oldest seat first. A member gets only their own. The caller must ask the policy about the rest."""
    start, end = period.bounds(viewer.zone)
    seats = Seat.objects.filter(valid_from__lt=end).exclude(valid_to__lte=start).order_by("valid_from", "pk")
    seats = seats.filter(**{f"{field}__in": filters[name] for name, field in _SEAT_FIELDS.items() if name in filters})
    if not viewer.reads_everything:
        seats = seats.filter(viewer.owners())
    found = []
    for pk, user_id, agent, plan, usage_billed, fee, since, until in seats.values_list(
        "pk", "user", "plan__agent", "plan__name", "plan__usage_billed", "monthly_fee_usd", "valid_from", "valid_to"
    ):
        first = max(period.first, days.first_day(since, viewer.zone))
        last = min(period.last, today, days.last_day(until, viewer.zone) if until else today)
        if first <= last:
            found.append(Charge(pk, user_id, agent, plan, usage_billed, fee, first, last))
    if found and "team" in filters:
        found = [charge for team_id, charge in _by_team(found) if team_id in filters["team"]]
    if found and "cost_centre" in filters:
        found = [charge for centre_id, charge in by_cost_centre(found) if centre_id in filters["cost_centre"]]
    return found


def by_cost_centre(found: Sequence[Charge]) -> Iterator[tuple[int | None, Charge]]:
    """Each day's fee goes to the cost centre of the person, or else of their team, on that day."""
    rules = defaultdict(list)
    for rule in Allocation.objects.filter(project=None):
        rules[rule.user_id, rule.team_id].append((rule.cost_centre_id, rule.first_day, rule.last_day))
    for team_id, charge in _by_team(found):
        spans = [
            (centre_id, max(first or charge.first, charge.first), min(last or charge.last, charge.last) + ONE_DAY)
            for centre_id, first, last in (*rules[charge.user_id, None], *rules[None, team_id])
        ]
        cuts = {day for _, start, end in spans if start < end for day in (start, end)}
        for day, following in pairwise(sorted({charge.first, *cuts, charge.last + ONE_DAY})):
            centre_id = next((centre_id for centre_id, start, end in spans if start <= day < end), None)
            yield centre_id, replace(charge, first=day, last=following - ONE_DAY)


def _by_team(found: Sequence[Charge]) -> Iterator[tuple[int | None, Charge]]:
    """Each day's fee goes to the team that the person was in on that day, as their usage does."""
    calendar = TeamCalendar({charge.user_id for charge in found})
    for charge in found:
        for span in calendar.spans(charge.user_id, charge.first, charge.last):
            yield span.team_id, replace(charge, first=span.first, last=span.last)
