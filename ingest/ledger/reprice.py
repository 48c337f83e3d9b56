"""Works off the repricings that changes of prices and billing leave, a chunk at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import reduce
from operator import or_
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Lower
from django.db.models.lookups import In
from msgspec.structs import replace

from ingest.ledger.bulk import array
from ingest.ledger.jobs import in_steps
from ingest.ledger.kinds import Kind, KindIds, kind_of
from ingest.ledger.lock import lock_people, only_worker, wait_for_writers
from ingest.ledger.models import KIND_FIELDS, PersonMerge, Request, RequestKind
from ingest.ledger.valuation import KEPT, Valuation, Valuer
from ingest.records import TOKEN_CLASSES, Channel, Observation
from pricing.book.models import Repricing
from pricing.plans.billing import UNKNOWN

CHUNK_REQUESTS = 20_000
REPRICING_LOCK = 0x5052494345
_OWN_FACTS = ("occurred_at", *TOKEN_CLASSES, "web_searches", "client_usd", "requests", "summed")
_KIND_FACTS = (
    *("agent", "provider", "counted", "declared", "evidence", "tier", "speed", "geo", "client_usd_is_exact"),
    *("no_plan_sign_in", "media"),
)
_STORED_PLACES = Decimal("1e-20")
_AS_POSTGRES = Context(prec=60, rounding=ROUND_HALF_UP)
_VALUED = tuple(name for name in Valuation.__struct_fields__ if name in KIND_FIELDS)
_UPDATE = """
UPDATE ledger_request r SET kind_id = new.kind_id, cost_usd = new.cost_usd, list_value_usd = new.list_value_usd
FROM unnest(%s::uuid[], %s::int8[], %s::numeric[], %s::numeric[]) new (id, kind_id, cost_usd, list_value_usd)
WHERE r.id = new.id
"""


class Revalued(NamedTuple):
    id: UUID
    request: Observation
    before: Valuation
    after: Valuation
    kind: Kind  # After the change.


def pending_repricings() -> int:
    return Repricing.objects.count()


def reprice_waiting() -> int:
    """Finish every repricing, unless another worker is at it. Returns how many requests changed."""
    changed = 0
    with only_worker(REPRICING_LOCK) as is_only:
        while is_only and (jobs := _next_repricings()):
            changed += sum(map(reprice_chunk, jobs))
    return changed


def _next_repricings() -> list[Repricing]:
    """One for everyone and one for a person, so that neither kind waits behind the other. Long ones take turns."""
    in_turn = Repricing.objects.order_by("done", "pk")
    return [job for is_general in (True, False) for job in in_turn.filter(user_id__isnull=is_general)[:1]]


def reprice_chunk(job: Repricing) -> int:
    """A crash repeats at most this chunk, which does no harm."""
    row = Repricing.objects.filter(pk=job.pk, done=job.done)
    if job.total is None:
        wait_for_writers()  # Those under way may have the old prices; every later one has the new.
    left = reached_by([job])
    if job.reached_at:
        left = left.filter(occurred_at__gte=job.reached_at).exclude(occurred_at=job.reached_at, id__lte=job.reached_id)
    # The search may read much of the ledger, so uploads do not wait for it.
    chunk = list(left.order_by("occurred_at", "id").values_list("occurred_at", "id", "user_id")[:CHUNK_REQUESTS])
    changed = _reprice_by_person({pk: user_id for _, pk, user_id in chunk})
    if len(chunk) < CHUNK_REQUESTS:
        row.delete()
    else:
        total = left.count() if job.total is None else job.total
        row.update(total=total, done=job.done + len(chunk), reached_at=chunk[-1][0], reached_id=chunk[-1][1])
    return changed


def _reprice_by_person(owners: dict[UUID, int]) -> int:
    """One person at a time, so that no upload waits for more than its own person's share."""
    changed = 0
    while owners:
        by_person = defaultdict[int, list[UUID]](list)
        for pk, user_id in owners.items():
            by_person[user_id].append(pk)
        for user_id, ids in by_person.items():
            for some in in_steps(ids):
                with lock_people([user_id]):
                    changed += reprice_requests(_with_ids(some).filter(user_id=user_id))
        now = _with_ids(owners).values_list("pk", "user_id")
        owners = {pk: user_id for pk, user_id in now if user_id != owners[pk]}  # Moved by a merge meanwhile.
    return changed


def _with_ids(ids: Iterable[UUID]) -> QuerySet[Request]:
    return Request.objects.filter(pk__in=RawSQL("SELECT unnest(%s::uuid[])", [array(pk.hex for pk in ids)]))


def reprice_requests(requests: QuerySet[Request]) -> int:
    """Give these requests their current value in one statement. Call it under their people's locks."""
    kinds = KindIds()
    changed = revalue(requests, Valuer.current())
    rows = [(row.id.hex, kinds[row.kind], row.after.cost_usd, row.after.list_value_usd) for row in changed]
    if rows:
        kinds.save()
        with connection.cursor() as cursor:
            columns = (("NULL" if value is None else value for value in column) for column in zip(*rows, strict=True))
            cursor.execute(_UPDATE, list(map(array, columns)))
    return len(rows)


def reached_by(jobs: Iterable[Repricing]) -> QuerySet[Request]:
    """The sums that retention left keep their value, as the size of each prompt is no longer known."""
    return Request.objects.filter(reduce(or_, map(_reach, jobs), Q(pk__in=[]))).exclude(observed=b"")


def revalue(requests: QuerySet[Request], valuer: Valuer) -> Iterator[Revalued]:
    """The requests to which this valuer gives another value than they have."""
    kinds: dict[int, dict[str, Any]] = {}
    fields = ("id", "user_id", "former_user_id", "kind_id", "cost_usd", "list_value_usd", *_OWN_FACTS)
    for pk, user_id, former_id, kind_id, cost_usd, list_usd, *facts in requests.values_list(*fields).iterator():
        if (kind := kinds.get(kind_id)) is None:
            kind = kinds[kind_id] = dict(RequestKind.objects.values(*KIND_FIELDS).get(pk=kind_id))
        own = dict(zip(_OWN_FACTS, facts, strict=True)) | {name: kind[name] for name in _KIND_FACTS}
        request = Observation(keys=(), channel=Channel.API, model=kind["reported_model"], **own)
        before = Valuation(cost_usd=cost_usd, list_value_usd=list_usd, **{name: kind[name] for name in _VALUED})
        kept_billing = before.billing if before.billing_basis == KEPT and before.billing != UNKNOWN else ""
        after = valuer.value(former_id or user_id, request, kept_billing=kept_billing)
        if after != before:
            after = replace(after, cost_usd=_stored(after.cost_usd), list_value_usd=_stored(after.list_value_usd))
            if after != before:
                changed = kind | {name: getattr(after, name) for name in _VALUED}
                yield Revalued(pk, request, before, after, kind_of(changed))


def _stored(usd: Decimal | None) -> Decimal | None:
    return None if usd is None else _AS_POSTGRES.quantize(usd, _STORED_PLACES)


def _reach(job: Repricing) -> Q:
    person = "former_user_id" if job.user_id and PersonMerge.objects.filter(pk=job.user_id).exists() else "user_id"
    narrowed = {"provider": job.provider, person: job.user_id, "agent": job.agent}
    who = Q(id__isnull=False, **{name: value for name, value in narrowed.items() if value})
    dates = {"occurred_at__gte": job.start, "occurred_at__lt": job.end}
    when = Q(id__isnull=False, **{name: value for name, value in dates.items() if value})
    if not job.names:
        return who & when
    # Outside the dates an unpriced request stays unpriced, but "no price" may become "no price on this date".
    # Looking for those reads the whole ledger, so the kinds are asked first.
    has_name = Q(In(Lower("model"), job.names))
    has_unpriced = RequestKind.objects.filter(has_name, card_id=None).exists()
    return who & has_name & (when | Q(card_id=None) if has_unpriced else when)
