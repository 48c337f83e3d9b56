"""The seat columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from copy import copy
from datetime import UTC, datetime
from decimal import Decimal

from django.core.exceptions import ValidationError

from pricing.plans import changes, days
from pricing.plans.models import Plan, Seat
from spendweb.accounts.importing.columns import Note, first_day, last_day, warning
from spendweb.accounts.models import User
from spendweb.sheets import Row

MAX_FEE_USD = Decimal(1_000_000)
CENT = Decimal("0.01")


class SeatImport:
    def __init__(self, users: Collection[User], now: datetime, actor: User | None) -> None:
        """`now` is in the organisation's zone."""
        self.now, self.zone, self.actor = now, now.tzinfo or UTC, actor
        self.plans = {plan.name.lower(): plan for plan in Plan.objects.all()}
        self.stored = list(Seat.objects.filter(user__in=users).select_related("user", "plan").order_by("valid_from"))
        self.seats: dict[int, list[Seat]] = defaultdict(list)
        for seat in self.stored:
            self.seats[seat.user_id].append(seat)

    def read(self, row: Row, user: User) -> Iterator[Note]:
        fee, plan = _fee_in(row), self._plan_in(row)
        if plan is None:
            if fee:
                raise row.error("plan", "must name a plan, as the row has a fee")
            return
        first, last, seats = first_day(row, "seat"), last_day(row, "seat"), self.seats[user.pk]
        start = days.start_of(first or self.now.date().replace(day=1), self.zone)
        known = next((s for s in reversed(seats) if s.plan == plan and (not first or s.valid_from == start)), None)
        if known and not first and not last and known.valid_to and known.valid_to <= self.now:
            yield warning(f"Their {plan} seat has ended, and is not started again. To do so, give a “seat from” date.")
            return
        seat = copy(known) or Seat(user=user, plan=plan, valid_from=start)
        if fee is None and (fee := known.monthly_fee_usd if known else plan.monthly_fee_usd) is None:
            raise row.error("fee", f"needs an amount, as {plan} has no standard fee")
        seat.monthly_fee_usd = fee
        seat.valid_to = days.start_of(last + days.ONE_DAY, self.zone) if last else seat.valid_to
        if seat.valid_to and seat.valid_to <= seat.valid_from:
            raise ValidationError("The seat’s last day is before its first.")
        if known and (known.monthly_fee_usd, known.valid_to) == (fee, seat.valid_to):
            return
        after = self.seats[user.pk] = changes.with_seat([s for s in seats if s is not known], seat)
        yield Note(f"Seat: {', then '.join(self._described(s) for s in after if s.plan.agent == plan.agent)}")
        if known and known.monthly_fee_usd != fee and not first:
            yield warning("The fee changes for the seat’s past too. For a new price, give a “seat from” date.")

    def save(self) -> None:
        changes.save_seats(self.stored, [seat for seats in self.seats.values() for seat in seats], self.actor)

    def _plan_in(self, row: Row) -> Plan | None:
        name = row.text("plan").lower()
        if name and name not in self.plans:
            raise row.error("plan", f"is not one of the plans: {', '.join(map(str, self.plans.values()))}")
        return self.plans.get(name)

    def _described(self, seat: Seat) -> str:
        until = f" until {days.last_day(seat.valid_to, self.zone)}" if seat.valid_to else ""
        since = days.first_day(seat.valid_from, self.zone)
        return f"{seat.plan} at ${seat.monthly_fee_usd:,.2f} a month from {since}{until}"


def _fee_in(row: Row) -> Decimal | None:
    fee = row.decimal("fee")
    if fee is None:
        return None
    # A spreadsheet may write 19.99 as 19.989999999999998.
    if not 0 <= fee <= MAX_FEE_USD or abs(fee - fee.quantize(CENT)) > Decimal("1e-9"):
        raise row.error("fee", f"is not dollars and cents from 0 to {MAX_FEE_USD:,}")
    return fee.quantize(CENT)
