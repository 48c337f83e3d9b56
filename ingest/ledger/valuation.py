"""Gives a request its column and its dollars. Digestion, repricing and previews all ask here."""

import uuid
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct

from ingest.ledger.models import Column, PersonMerge, PricedBy, Reason, Request
from ingest.records import Counted, Observation
from pricing.book.load import current_book
from pricing.book.models import Card
from pricing.book.revisions import current_stamp
from pricing.engine.book import Book
from pricing.engine.tariff import Line, Price, Tariff, itemise
from pricing.plans.billing import CHARGED, METERED, SUBSCRIPTION, UNKNOWN, Basis, BillingPolicy, Merge

KEPT = "kept"  # The `billing_basis` of requests that format version 1 erased, together with their seats and rules.

# Plain strings: reading an enum's member and value would take longer than the arithmetic.
_MEASURED, _ESTIMATED = Column.MEASURED.value, Column.ESTIMATED.value
_SUBSCRIPTION, _UNPRICED = Column.SUBSCRIPTION.value, Column.UNPRICED.value
_EXACT, _LISTED = PricedBy.EXACT.value, PricedBy.LISTED.value
_ESTIMATE, _NOBODY = PricedBy.ESTIMATE.value, PricedBy.NONE.value
_PROVIDER, _INCOMPLETE, _MISSING = Counted.PROVIDER.value, Counted.INCOMPLETE.value, Counted.MISSING.value
_BILLING_UNKNOWN, _MEDIA = Reason.BILLING_UNKNOWN.value, Reason.MEDIA.value
_COLUMNS = {_EXACT: _MEASURED, _LISTED: _MEASURED, _ESTIMATE: _ESTIMATED, _NOBODY: _UNPRICED}
_NO_PRICE = Price()
_FIRST_AND_LAST_TIME = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Valuation(Struct, frozen=True, gc=False):
    """The fields of a `Request` that follow from prices and billing."""

    model: str
    card_id: int | None
    column: str
    priced_by: str
    reason: str
    billing: str
    billing_basis: str
    cost_usd: Decimal | None
    list_value_usd: Decimal | None
    provider: str  # In the price book's spelling.


class Explanation(Struct, frozen=True):
    """The working behind a request's dollars. A factor or discount that does not apply is None."""

    lines: list[Line]
    card: Card | None
    geo: str
    geo_factor: Decimal | None
    window_factor: Decimal | None
    discount_percent: Decimal | None
    list_value_usd: Decimal | None
    cost_usd: Decimal | None  # By the book; the request's own differs where the biller or the client gave a figure.
    billing_basis: str  # In words.


class Terms(Struct, frozen=True, gc=False):
    """The prices and billing of a request. They also apply to similar requests between `since` and `until`."""

    tariff: Tariff
    billing: str
    billing_basis: str
    since: datetime
    until: datetime

    def value(self, request: Observation) -> Valuation:
        counted, tariff, billing = request.counted, self.tariff, self.billing
        price = (
            _NO_PRICE if counted == _MISSING else tariff.price(request, request.occurred_at, banded=not request.is_sum)
        )
        cost_usd = price.cost_usd
        if request.is_charged:
            priced_by, reason, cost_usd = _EXACT, "", request.client_usd
        elif cost_usd is not None:
            reason = str(counted) if counted != _PROVIDER else _MEDIA if request.media else str(price.doubt or "")
            priced_by = _ESTIMATE if reason else _LISTED
            if counted == _INCOMPLETE and request.client_usd:  # The client saw the tokens that it does not report.
                cost_usd = max(cost_usd, request.client_usd)
        elif price.gap is None:
            priced_by, reason = _NOBODY, Reason.MISSING.value
        elif request.client_usd and billing != SUBSCRIPTION:  # A client writes 0 for "no idea".
            priced_by, reason, cost_usd = _ESTIMATE, Reason.CLIENT_FIGURE.value, request.client_usd
        else:
            priced_by, reason = _NOBODY, price.gap.value

        if billing == METERED:
            column = _COLUMNS[priced_by]
        elif billing == SUBSCRIPTION:
            column = _SUBSCRIPTION
        else:
            column, priced_by, reason = _UNPRICED, _NOBODY, _BILLING_UNKNOWN
        card_id, basis = price.card.id if price.card else None, self.billing_basis
        return Valuation(
            tariff.model, card_id, column, priced_by, reason, billing, basis, cost_usd, price.list_usd, tariff.provider
        )


class Valuer:
    """Prices, billing rules and merged people as they were at one moment."""

    def __init__(self, book: Book, merges: Sequence[Merge]) -> None:
        self.book = book
        self.policy = BillingPolicy(merges)
        self._changes = sorted({*_FIRST_AND_LAST_TIME, *book.changes(), *self.policy.changes()})
        self.former_people = defaultdict[int, list[int]](list)  # By the person whom they are now a part of.
        into = {merge.former_id: merge.into_id for merge in merges}
        for former_id, user_id in into.items():
            while user_id in into:
                user_id = into[user_id]
            self.former_people[user_id].append(former_id)

    @staticmethod
    def current() -> "Valuer":
        return _valuer_at(current_stamp())

    def value(self, user_id: int, request: Observation, kept_billing: str = "") -> Valuation:
        return self.terms(user_id, request, request.evidence, request.declared, kept_billing).value(request)

    def terms(self, user_id: int, request: Observation, evidence: str, declared: str, kept_billing: str = "") -> Terms:
        at = request.occurred_at
        tariff = self.book.tariff(request.provider, request.model, at, request.tier, request.speed, request.geo)
        if kept_billing:
            billing, basis = kept_billing, KEPT
        else:
            if request.is_charged and evidence == UNKNOWN:
                evidence = CHARGED
            billing, basis = self.policy.decide(user_id, request.agent, at, evidence, declared, request.no_plan_sign_in)
        next_change = bisect_right(self._changes, at)
        return Terms(tariff, billing, basis, self._changes[next_change - 1], self._changes[next_change])

    def explain(self, row: Request) -> Explanation:
        at, banded = row.occurred_at, row.requests == 1 and not row.summed
        tariff = self.book.tariff(row.provider, row.reported_model, at, row.tier, row.speed, row.geo)
        card = tariff.card_for(row, banded=banded)
        price = _NO_PRICE if row.counted == _MISSING else tariff.price(row, at, banded=banded)
        return Explanation(
            lines=itemise(card, row),
            card=Card.objects.get(pk=card.id) if card and card.id else None,
            geo=tariff.geo,
            geo_factor=tariff.geo_factor,
            window_factor=tariff.window_factor(at),
            discount_percent=tariff.discount_percent,
            list_value_usd=price.list_usd,
            cost_usd=price.cost_usd,
            billing_basis="Kept when its owner was erased"
            if row.billing_basis == KEPT
            else Basis(row.billing_basis).label,
        )


@lru_cache(maxsize=2)
def _valuer_at(stamp: uuid.UUID | None) -> Valuer:
    merges = PersonMerge.objects.values_list(*Merge._fields)
    return Valuer(current_book(), [Merge(*merge) for merge in merges])
