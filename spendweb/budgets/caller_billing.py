"""How the caller of the budget check pays for their next request."""

from datetime import datetime, timedelta

from django.db.models import QuerySet

from ingest.ledger.models import QuarterHourRollup, Request
from pricing.plans.billing import METERED, SUBSCRIPTION, UNKNOWN
from pricing.plans.models import Seat
from spendweb.budgets.windows import QUARTER_HOUR

LOOK_BACK = timedelta(days=60)
# For this long a request on an API key beats a seat. Otherwise a loop of short sessions would never be blocked.
JUST_NOW = timedelta(minutes=10)


def billing_of(user_id: int, session_ids: list[int], agent: str, declared: str, now: datetime) -> str:
    """`declared` is what the caller's access token says."""
    if session_ids and (latest := _latest(Request.objects.filter(session__in=session_ids))):
        return latest.billing

    of_agent = {"agent": agent} if agent else {}
    quarters = QuarterHourRollup.objects.filter(user=user_id, requests__gt=0, **of_agent)
    recent = quarters.filter(occurred_at__range=(now - LOOK_BACK, now + QUARTER_HOUR)).order_by("-occurred_at")
    latest = None
    if start := recent.values_list("occurred_at", flat=True).first():
        in_quarter = {"occurred_at__gte": start, "occurred_at__lt": start + QUARTER_HOUR}
        latest = _latest(Request.objects.filter(user=user_id, **of_agent, **in_quarter))
    if latest and latest.billing == METERED and latest.occurred_at > now - JUST_NOW:
        return METERED

    seats = Seat.objects.filter(user=user_id, valid_from__lte=now).exclude(valid_to__lte=now).select_related("plan")
    if seat := (seats.filter(plan__agent=agent) if agent else seats).order_by("valid_from", "pk").last():
        return METERED if seat.plan.usage_billed else SUBSCRIPTION
    return latest.billing if latest else declared or UNKNOWN


def _latest(requests: QuerySet[Request]) -> Request | None:
    """Of several at one instant, one that is not on a subscription decides."""
    newest = requests.filter(requests__gt=0).only("occurred_at").order_by("-occurred_at")[:5]
    return max(newest, key=lambda request: (request.occurred_at, request.billing != SUBSCRIPTION), default=None)
