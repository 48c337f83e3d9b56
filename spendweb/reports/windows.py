"""Plan limits as the agents report them, and usage in five-hour blocks. Spendweb never guesses a limit."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q

from ingest.ledger.models import Column, DayRollup, PlanWindow
from pricing.plans.models import Seat
from spendweb.accounts.models import User
from spendweb.reports.figures import Figures
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Viewer

BLOCK = timedelta(hours=5)
BLOCKS_SHOWN_FOR = timedelta(days=7)
ON_A_PLAN_FOR = timedelta(days=30)  # After its last use, or the end of its last reading.


@dataclass(frozen=True)
class Window:
    user: User
    agent: str
    reading: PlanWindow | None = None
    is_current: bool = False  # Otherwise there is no data on how much is used.

    @property
    def length(self) -> str:
        minutes = self.reading.window_minutes if self.reading else 0
        units = (("day", 24 * 60), ("hour", 60), ("minute", 1))
        unit, size = next((unit, size) for unit, size in units if minutes % size == 0)
        return f"{minutes // size:,} {unit}{'' if minutes == size else 's'}"

    @property
    def used_share(self) -> float | None:
        return self.reading.used_percent / 100 if self.reading and self.is_current else None


@dataclass
class Block:
    start: datetime
    figures: Figures

    @property
    def end(self) -> datetime:
        return self.start + BLOCK


def windows(viewer: Viewer, now: datetime) -> list[Window]:
    """One for each reading, and one for each person and agent on a plan that has none."""
    owners = viewer.owners() & Q(user__is_active=True)
    recent = now - ON_A_PLAN_FOR
    readings = PlanWindow.objects.filter(owners, Q(read_at__gte=recent) | Q(resets_at__gte=recent))
    found = [
        Window(reading.user, reading.agent, reading, _is_current(reading, now))
        for reading in readings.select_related("user").order_by("window_minutes")
    ]
    seats = Seat.objects.filter(owners, valid_from__lte=now, plan__usage_billed=False).exclude(valid_to__lte=now)
    used = DayRollup.objects.filter(owners, column=Column.SUBSCRIPTION, day__gte=recent.date())
    on_a_plan = {*seats.values_list("user", "plan__agent"), *used.values_list("user", "agent").distinct()}
    unread = on_a_plan - {(window.user.pk, window.agent) for window in found}
    users = User.objects.in_bulk({user_id for user_id, _ in unread})
    found += [Window(users[user_id], agent) for user_id, agent in unread]
    found.sort(key=lambda window: (window.user.display_name.casefold(), window.agent))
    return sorted(found, key=lambda window: (window.user.pk != viewer.user_id, not window.reading))


def _is_current(reading: PlanWindow, now: datetime) -> bool:
    if reading.resets_at:
        return now < reading.resets_at
    return now - reading.read_at < timedelta(minutes=reading.window_minutes)


def blocks(user_id: int, viewer: Viewer, now: datetime) -> dict[str, list[Block]]:
    """Subscription use by agent. A block opens in the quarter of an hour of the first request after the last one."""
    since = now - BLOCKS_SHOWN_FOR
    # Where a block starts depends on those before it, so the chain begins earlier than what is shown.
    filters: dict[str, list[object]] = {"user": [user_id], "column": [Column.SUBSCRIPTION]}
    query = ReportQuery(since - BLOCKS_SHOWN_FOR, now, viewer.zone, ("quarter_hour", "agent"), filters)
    chains: dict[str, list[Block]] = defaultdict(list)
    for row in run_report(query, viewer, labels=False).rows:
        chain, at = chains[row.group["agent"]], row.group["quarter_hour"]
        if chain and at < chain[-1].end:
            chain[-1].figures += row.figures
        else:
            chain.append(Block(at, row.figures))
    shown = {agent: [block for block in chain if block.end > since] for agent, chain in sorted(chains.items())}
    return {agent: chain for agent, chain in shown.items() if chain}
