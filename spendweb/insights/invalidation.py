"""Queues the changes that the ledger's feed does not report: the time zone, prices, and the ends of pull requests."""

from datetime import date, timedelta
from typing import Any

from django.db import connection

from pricing.book.models import Card
from pricing.book.revisions import current_stamp
from pricing.engine.rows import METERS
from spendweb.accounts.models import Organisation
from spendweb.insights.models import BranchUsage, Checkpoint, Measure, PullRequest, RefreshBasis

QUEUE = "INSERT INTO ledger_ledgerchange (user_id, session_id, day, since) "
EVERYTHING = """
    SELECT user_id, session_id, min(day), timestamptz '1970-01-01 00:00Z'
    FROM (SELECT *, (occurred_at AT TIME ZONE 'UTC')::date AS utc_day FROM ledger_quarterhourrollup) usage,
        LATERAL (VALUES (utc_day), (utc_day - 1), (utc_day + 1)) near (day)
    WHERE session_id IS NULL OR day = utc_day
    GROUP BY user_id, session_id, CASE WHEN session_id IS NULL THEN day END ORDER BY 3 DESC
"""
OF_MODELS = """
    SELECT user_id, session_id, day, min(segment_at) FROM insights_measure
    JOIN unnest(%s::text[], %s::date[]) changed (model, first_day) USING (model)
    WHERE day >= first_day GROUP BY 1, 2, 3
"""
ACROSS_AN_END = """
    SELECT DISTINCT usage.user_id, usage.session_id, usage.day, usage.segment_at
    FROM insights_pullrequest ended
    JOIN insights_branchusage usage ON usage.branch = ended.branch OR usage.next_branch = ended.branch
    WHERE ended.id = ANY(%s) AND usage.first_at <= ended.ended_at AND ended.ended_at < usage.last_at
"""


def long_prompt_thresholds() -> list[int]:
    return sorted({0, *Card.objects.values_list("above_tokens", flat=True).distinct()})


def queue_other_changes() -> None:
    """Call it while holding the refresh lock."""
    zone, stamp = Organisation.current().zone.key, current_stamp()
    if not RefreshBasis.objects.filter(time_zone=zone, price_stamp=stamp).exists():
        _rebase(RefreshBasis(pk=1, time_zone=zone, price_stamp=stamp, prices=_prices()))
    ended = PullRequest.objects.filter(needs_split=True).select_for_update(skip_locked=True)
    if ids := list(ended.values_list("pk", flat=True)):
        _queue(ACROSS_AN_END, [ids])
        PullRequest.objects.filter(pk__in=ids).update(needs_split=False)


def _prices() -> list[list[Any]]:
    cards = Card.objects.filter(withdrawn=False).values_list("model", "valid_from", "above_tokens", "valid_to", *METERS)
    return [[model, str(start.date()), above, " ".join(map(str, rest))] for model, start, above, *rest in cards]


def _rebase(new: RefreshBasis) -> None:
    """A price also values what a request might have cost, and a new threshold sorts the usage of every model anew."""
    old = RefreshBasis.objects.first()
    before, after = ({tuple(price) for price in basis.prices} if basis else set() for basis in (old, new))
    if old is None or old.time_zone != new.time_zone:
        for table in (Measure, BranchUsage, Checkpoint):
            table.objects.all().delete()
        _queue(EVERYTHING, [])
    elif {price[2] for price in after} - {price[2] for price in before}:
        _queue(EVERYTHING, [])
    elif changed := {(model, date.fromisoformat(start) - timedelta(days=1)) for model, start, *_ in before ^ after}:
        _queue(OF_MODELS, [list(column) for column in zip(*changed, strict=True)])
    new.save()


def _queue(select: str, parameters: list[Any]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(QUEUE + select, parameters)
