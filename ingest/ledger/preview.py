"""What a change of prices or billing would do, worked out by the code that would then do it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, tzinfo
from decimal import Decimal

from django.db import transaction
from django.db.models import Max

from ingest.ledger.models import Column
from ingest.ledger.reprice import Revalued, reached_by, revalue
from ingest.ledger.valuation import Valuation, Valuer
from pricing.book.models import Repricing
from pricing.book.revisions import revising

MAX_REQUESTS = 500_000  # Somebody is waiting for the page.


@dataclass
class Share:
    """What the affected requests put in one column."""

    requests: int = 0
    tokens: int = 0
    usd: Decimal | None = None  # Spend; in the subscription column, list value. None where there is no figure.

    def add(self, row: Revalued, value: Valuation) -> None:
        self.requests += row.request.requests
        self.tokens += row.request.tokens
        usd = value.list_value_usd if value.column == Column.SUBSCRIPTION else value.cost_usd
        if usd is not None and value.column != Column.UNPRICED:
            self.usd = usd + (self.usd or 0)


@dataclass
class Preview:
    """Only requests whose figures would move are in it. It tells no person from another."""

    requests: int = 0
    days: set[date] = field(default_factory=set)
    before: dict[str, Share] = field(default_factory=lambda: {column: Share() for column in Column.values})
    after: dict[str, Share] = field(default_factory=lambda: {column: Share() for column in Column.values})
    unexamined: int = 0  # The requests in range that are older than the latest `MAX_REQUESTS`.

    @property
    def first_day(self) -> date | None:
        return min(self.days, default=None)

    @property
    def last_day(self) -> date | None:
        return max(self.days, default=None)


def preview(change: Callable[[], object], zone: tzinfo) -> Preview:
    """Make the change, note what it reaches, and roll it back. Whatever it raises passes through."""
    with transaction.atomic():
        with revising():
            earlier = Repricing.objects.aggregate(last=Max("pk", default=0))["last"]
            change()
        jobs = list(Repricing.objects.filter(pk__gt=earlier))
        valuer = Valuer.current()
        transaction.set_rollback(True)

    reached = reached_by(jobs)
    result = Preview(unexamined=max(0, reached.count() - MAX_REQUESTS))
    for row in revalue(reached.order_by("-occurred_at")[:MAX_REQUESTS] if result.unexamined else reached, valuer):
        if _figures(row.before) != _figures(row.after):
            result.requests += row.request.requests
            result.days.add(row.request.occurred_at.astimezone(zone).date())
            result.before[row.before.column].add(row, row.before)
            result.after[row.after.column].add(row, row.after)
    return result


def _figures(value: Valuation) -> tuple[object, ...]:
    return value.column, value.cost_usd, value.list_value_usd
