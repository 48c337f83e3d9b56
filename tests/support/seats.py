"""Seats and their use for tests."""

from decimal import Decimal

from ingest.records import Billing
from pricing.plans import changes
from pricing.plans.models import Plan, Seat
from spendweb.accounts.models import Organisation
from tests.factories import observation, person, record
from tests.support.pricing import at


def plan(name="Max", fee=90, **fields):
    defaults = {"agent": "claude-code", "monthly_fee_usd": fee} | fields
    return Plan.objects.get_or_create(name=name, defaults=defaults)[0]


def seat(name, start="2026-01-01", end=None, fee=90, of=None):
    user = person(f"{name}@example.com")
    row = Seat(user=user, plan=of or plan(), valid_from=at(start), valid_to=end and at(end), monthly_fee_usd=fee)
    changes.save(row, None)
    return row


def use(name, usd, day="2026-06-12", billing=Billing.SUBSCRIPTION, **fields):
    """Input tokens worth this much on `sonnet_card`, at noon."""
    defaults = {"input": int(Decimal(usd) / 3 * 1_000_000), "occurred_at": at(f"{day}T12:00"), "declared": billing}
    defaults["requests"] = 1 + defaults["input"] // 50_000_000  # One larger call would be held.
    record(person(f"{name}@example.com"), observation(**defaults | fields))


def hide_people():
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})
