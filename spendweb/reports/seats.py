"""Compares each seat's fee with its holder's usage, and pay-per-use costs with the fee of a seat."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction

from django.db.models import Count, Q

from pricing.plans import days
from pricing.plans.models import Plan
from spendweb.accounts.models import User
from spendweb.reports.fees import Charge, Filters, charges
from spendweb.reports.figures import ZERO, Figures, total
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Viewer

FEWEST_DAYS = 7  # A seat that was not used over a weekend may still be needed.

Pair = tuple[int, str]  # A person and an agent.


class Verdict(StrEnum):
    ON_API_KEY = "Also on an API key"
    UNUSED = "No agent use seen"
    METERED_CHEAPER = "Pay per use would have been cheaper"
    SEAT_CHEAPER = "A seat would have been cheaper"
    WORTH_IT = "Use is worth the fee"
    USAGE_BILLED = "Usage is charged on top"
    NOT_ENOUGH_DATA = "Not enough data"


FINDINGS = (Verdict.ON_API_KEY, Verdict.UNUSED, Verdict.METERED_CHEAPER, Verdict.SEAT_CHEAPER)


@dataclass(frozen=True)
class Line:
    """A seat and the usage on its days. Without `seat_id`, pay-per-use usage and a seat that could replace it."""

    user: User
    agent: str
    plan: str
    seat_id: int | None
    first: date
    last: date
    fee_usd: Decimal
    figures: Figures
    verdict: Verdict
    doubt: str = ""

    @property
    def at_stake_usd(self) -> Decimal:
        """What the finding is about: the charges on top of a seat, or what the other way would have saved."""
        return {
            Verdict.ON_API_KEY: self.figures.spend_usd,
            Verdict.UNUSED: self.fee_usd,
            Verdict.METERED_CHEAPER: self.fee_usd - self.figures.subscription_list_value_usd,
            Verdict.SEAT_CHEAPER: self.figures.spend_usd - self.fee_usd,
        }.get(self.verdict, ZERO)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    lines: list[Line]  # Largest first.

    @property
    def people(self) -> int:
        return len({line.user.pk for line in self.lines})

    @property
    def at_stake_usd(self) -> Decimal:
        return sum((line.at_stake_usd for line in self.lines), ZERO)

    @property
    def figures(self) -> Figures:
        return total(line.figures for line in self.lines)


@dataclass(frozen=True)
class SeatReport:
    lines: list[Line]
    findings: list[Finding]


def seat_report(period: Period, filters: Filters, viewer: Viewer, today: date) -> SeatReport:
    """Through today, for the people whom the viewer may see. The filters are among `fees.FEE_FILTERS`.

    Hidden people are in no sum either, because two ranges or filters could be subtracted to leave one of them.
    """
    lines = []
    if period.first <= today:
        past = Period(period.first, min(period.last, today))
        lines = [line for line in _lines(past, viewer.restrict(filters), viewer) if viewer.may_see(line.user)]
    lines.sort(key=lambda line: (line.user.display_name.casefold(), line.agent, line.first))
    by_amount = sorted(lines, key=lambda line: -line.at_stake_usd)
    return SeatReport(lines, [Finding(each, [line for line in by_amount if line.verdict is each]) for each in FINDINGS])


def _lines(period: Period, filters: Filters, viewer: Viewer) -> Iterator[Line]:
    held: dict[Pair, list[Charge]] = defaultdict(list)
    for charge in charges(period, filters, viewer, period.last):
        held[charge.user_id, charge.agent].append(charge)
    use = _use(period, filters, viewer, held)
    # Erased people get no line. Their fees stay in the total.
    users = User.objects.filter(is_erased=False).in_bulk({user_id for user_id, _ in (*held, *use)})
    # A plan's sign-in also works in other agents, such as a ChatGPT plan's in OpenCode.
    elsewhere = {
        user_id: agent
        for (user_id, agent), by_day in use.items()
        if (user_id, agent) not in held and any(figures.subscription_tokens for figures in by_day.values())
    }
    offers = _offers()

    for user_id, agent in held.keys() | use.keys():
        if not (user := users.get(user_id)):
            continue
        seats, by_day = held.get((user_id, agent), []), use.get((user_id, agent), {})
        shares: dict[Charge | None, list[Figures]] = defaultdict(list)
        for day, figures in by_day.items():
            # The latest to start decides, as it does for billing.
            shares[next((seat for seat in reversed(seats) if seat.first <= day <= seat.last), None)].append(figures)
        for seat in seats:
            figures = total(shares[seat])
            verdict, doubt = _judge(seat, figures, elsewhere.get(user_id))
            yield Line(
                user, agent, seat.plan, seat.seat_id, seat.first, seat.last, seat.fee_usd, figures, verdict, doubt
            )

        metered = total(f for seat, own in shares.items() if not seat or seat.usage_billed for f in own)
        if metered.spend_usd and not user.is_bot and (plan := offers.get(agent)):
            day_count, month_count = _without_flat_fee(period, seats)
            fee_usd = days.prorated_usd(plan.monthly_fee_usd or ZERO, month_count)
            if day_count >= FEWEST_DAYS and fee_usd < metered.spend_usd:
                yield Line(
                    user, agent, plan.name, None, period.first, period.last, fee_usd, metered, Verdict.SEAT_CHEAPER
                )


def _use(
    period: Period, filters: Filters, viewer: Viewer, held: dict[Pair, list[Charge]]
) -> dict[Pair, dict[date, Figures]]:
    """By day for people whose seats changed in the period. Everyone else's is one sum, under the first day."""
    system = Viewer.system()
    whole = (period.first, period.last)
    changed = {seat.user_id for seats in held.values() for seat in seats if (seat.first, seat.last) != whole}
    query = ReportQuery.over(period, viewer.zone, "user", "agent", **filters)
    rows = [row for row in run_report(query, system, labels=False).rows if row.group["user"] not in changed]
    if changed:
        query = ReportQuery.over(period, viewer.zone, "user", "agent", "day", **{**filters, "user": list(changed)})
        rows += run_report(query, system, labels=False).rows
    use: dict[Pair, dict[date, Figures]] = defaultdict(dict)
    for row in rows:
        use[row.group["user"], row.group["agent"]][row.group.get("day", period.first)] = row.figures
    return use


def _judge(seat: Charge, figures: Figures, other_agent: str | None) -> tuple[Verdict, str]:
    is_used = figures != Figures()
    if seat.usage_billed and is_used:
        return Verdict.USAGE_BILLED, ""
    if figures.spend_usd or figures.unpriced_tokens:  # On a seat's days no billing is unknown.
        return Verdict.ON_API_KEY, ""
    if is_used and figures.subscription_list_value_usd >= seat.fee_usd:
        return Verdict.WORTH_IT, ""
    if (seat.last - seat.first).days + 1 < FEWEST_DAYS:
        return Verdict.NOT_ENOUGH_DATA, f"Fewer than {FEWEST_DAYS} days"
    if figures.subscription_unvalued_tokens or figures.uncounted_requests:
        return Verdict.NOT_ENOUGH_DATA, "Some of its use has no list value"
    if other_agent:
        return Verdict.NOT_ENOUGH_DATA, f"A subscription was also used through {other_agent}"
    return Verdict.METERED_CHEAPER if is_used else Verdict.UNUSED, ""


def _without_flat_fee(period: Period, seats: list[Charge]) -> tuple[int, Fraction]:
    """The days on which use was paid per use: how many, and how many months they make."""
    covered = {day for seat in seats if not seat.usage_billed for day in Period(seat.first, seat.last).days}
    month_count = days.months(period.first, period.last) - sum(days.months(day, day) for day in covered)
    return (period.last - period.first).days + 1 - len(covered), month_count


def _offers() -> dict[str, Plan]:
    """One flat-fee plan for each agent, whatever was spent, so that more use never shows a smaller saving.

    It is the default plan, or else the one with most open seats. Among equals it is the middle one by fee: limits are
    unknown, so the cheapest would overpromise.
    """
    flat = Plan.objects.filter(usage_billed=False, monthly_fee_usd__gt=0).order_by("monthly_fee_usd", "name")
    equals: dict[str, dict[tuple[bool, int], list[Plan]]] = defaultdict(lambda: defaultdict(list))
    for plan in flat.annotate(held=Count("seats", filter=Q(seats__valid_to=None))):
        equals[plan.agent][plan.is_default, plan.held].append(plan)
    best = {agent: by_rank[max(by_rank)] for agent, by_rank in equals.items()}
    return {agent: plans[len(plans) // 2] for agent, plans in best.items()}
