"""Calls that are too large to be real. They are in no figure until an admin accepts or voids them."""

from django.db.models import QuerySet

from ingest.ledger.models import ExcludedRequest
from ingest.records import Observation

MAX_CALL_TOKENS = 50_000_000


def is_impossible(request: Observation) -> bool:
    return request.tokens > MAX_CALL_TOKENS and not request.is_sum


def held_requests() -> QuerySet[ExcludedRequest]:
    return ExcludedRequest.objects.filter(is_held=True, void_ids=[])
