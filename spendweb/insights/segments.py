"""Turns one segment of a session's requests into the rows that findings and pull requests are read from."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from ingest.ledger.models import Column
from ingest.records import TOKEN_CLASSES
from pricing.engine.tariff import Usage
from spendweb.insights.calls import Call
from spendweb.insights.models import BranchUsage, Measure, PullRequest
from spendweb.insights.session_metrics import Amount

DETACHED = "HEAD"  # What agents record during a rebase.
_SHARED = (
    *("user_id", "former_user_id", "session_id", "place_id", "tag_set_id"),
    *("agent", "provider", "model", "priced_by", "reason"),
)
_SUMS = ("requests", *TOKEN_CLASSES, "cost_usd", "list_value_usd")
_shared_of = attrgetter(*_SHARED)

Sums = dict[tuple[Any, ...], list[Any]]
Move = tuple[str, datetime | None]  # The branch that a session went to, and when.
NO_MOVE: Move = ("", None)


def measures(amounts: Iterable[Amount], zone: ZoneInfo, segment_at: datetime) -> Iterator[Measure]:
    sums = _sums()
    for kind, source, tokens, price, less, above_tokens in amounts:
        call, card = source.call, source.card
        known = card is not None and price.cost_usd is not None and less.cost_usd is not None
        # Dollars that cannot be worked out must not read as zero, so their tokens are unpriced.
        column = call.column if known or call.column == Column.SUBSCRIPTION else Column.UNPRICED
        day, card_id = call.occurred_at.astimezone(zone).date(), card.id if card and known else None
        row = sums[*_shared_of(call), day, call.branch, column, card_id, kind, above_tokens]
        _add_tokens(row, call, tokens)
        if known:
            row[6] += (price.cost_usd or 0) - (less.cost_usd or 0)
            row[7] += (price.list_usd or 0) - (less.list_usd or 0)
    names = (*_SHARED, "day", "branch", "column", "card_id", "kind", "above_tokens", *_SUMS)
    for key, row in sums.items():
        yield Measure(**dict(zip(names, (*key, *row), strict=True)), segment_at=segment_at)


def branches_of(calls: Sequence[Call], earlier_branch: str) -> list[str]:
    """Each call's branch. One that names none, such as a title call, is on the branch that its session is on."""
    named = ["" if call.branch == DETACHED else call.branch for call in calls]
    if not (calls and calls[0].session_id):
        return named
    current = earlier_branch or next(filter(None, named), "")
    return [current := branch or current for branch in named]


def branch_usage(
    calls: Sequence[Call], branches: Sequence[str], zone: ZoneInfo, segment_at: datetime
) -> Iterator[BranchUsage]:
    if not calls:
        return
    during = (calls[0].occurred_at, calls[-1].occurred_at)
    ended = PullRequest.objects.filter(branch__in=set(branches) - {""}, ended_at__range=during)
    ends: list[Any] = sorted(ended.values_list("ended_at", flat=True))
    sums, times = _sums(), defaultdict(list)
    for call, branch, (next_branch, moved_at) in zip(calls, branches, _moves(calls, branches), strict=True):
        at = call.occurred_at
        between_ends = bisect_left(ends, at), moved_at and bisect_left(ends, moved_at)
        day = at.astimezone(zone).date()
        key = (between_ends, *_shared_of(call), day, branch, call.column, call.card_id, next_branch)
        row = sums[key]
        _add_tokens(row, call, call.usage)
        row[6] += call.cost_usd or 0
        row[7] += call.list_value_usd or 0
        times[key].append((at, moved_at))
    names = (*_SHARED, "day", "branch", "column", "card_id", "next_branch", *_SUMS)
    for key, row in sums.items():
        (first_at, moved_at), (last_at, last_moved_at) = times[key][0], times[key][-1]
        fields = dict(zip(names, (*key[1:], *row), strict=True))
        yield BranchUsage(
            **fields, segment_at=segment_at, first_at=first_at, last_at=last_moved_at or last_at, moved_at=moved_at
        )


def _moves(calls: Sequence[Call], branches: Sequence[str]) -> list[Move]:
    """For each call, the session's next change of branch within this segment."""
    moves = [NO_MOVE] * len(calls)
    for index in range(len(calls) - 2, -1, -1):
        after, branch = calls[index + 1], branches[index + 1]
        if after.session_id:
            moves[index] = moves[index + 1] if branch == branches[index] else (branch, after.occurred_at)
    return moves


def _sums() -> Sums:
    return defaultdict(lambda: [0, 0, 0, 0, 0, 0, Decimal(0), Decimal(0)])


def _add_tokens(row: list[Any], call: Call, tokens: Usage) -> None:
    row[0] += call.requests
    row[1] += tokens.input
    row[2] += tokens.cache_read
    row[3] += tokens.cache_write
    row[4] += tokens.cache_write_long
    row[5] += tokens.output
