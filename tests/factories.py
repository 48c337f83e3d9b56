"""People and usage for tests, put straight into the ledger."""

import itertools
from datetime import UTC, datetime

from django.utils import timezone

from ingest.ledger import tables
from ingest.ledger.kinds import KindIds
from ingest.ledger.lock import write_for
from ingest.ledger.models import KIND_FIELDS, Job
from ingest.ledger.parsed import ParsedChunk
from ingest.ledger.reprice import reprice_waiting
from ingest.ledger.write import write
from ingest.records import Billing, Channel, Normalised, Observation
from ingest.uploads.digest import digest_waiting
from ingest.uploads.jobs import run_waiting_jobs
from ingest.uploads.pending import pending_jobs
from pricing.book.models import Card
from pricing.book.revisions import revising
from spendweb.accounts import tokens
from spendweb.accounts.models import User

JUNE = datetime(2026, 6, 12, 12, tzinfo=UTC)
_numbers = itertools.count(1)


def person(email="ann@example.com", role="member", **fields):
    return User.objects.get_or_create(email=email, defaults={"role": role, **fields})[0]


def bearer(user, **options):
    """Headers with a new token of the person's own role."""
    _, secret = tokens.issue(user, now=timezone.now(), **{"role": user.role} | options)
    return {"Authorization": f"Bearer {secret}"}


def sonnet_card(**fields):
    """Quicker than loading the shipped book, with the same rates for the default model."""
    rates = {"input": 3, "cache_read": "0.3", "cache_write": "3.75", "cache_write_long": 6, "output": 15}
    usual = {"provider": "anthropic", "model": "claude-sonnet-4-6", "valid_from": JUNE.replace(year=2025)}
    with revising():
        return Card.objects.create(web_search=10, **usual | rates | fields)


def observation(**fields):
    """By default a new metered request of 100,000 input tokens, which the shipped prices put at $0.30."""
    defaults = {
        "keys": (f"response:msg_{next(_numbers)}",),
        "channel": Channel.TRANSCRIPT,
        "agent": "claude-code",
        "occurred_at": JUNE,
        "provider": "anthropic",
        "model": "claude-sonnet-4-6",
        "input": 100_000,
        "declared": Billing.METERED,
    }
    return Observation(**defaults | fields)


def record(user, *observations, unclaimed=False, **content):
    """Also takes sessions=, totals=, marks= and windows=. Returns what became of the observations.

    With `unclaimed`, the user is a collector that names nobody.
    """
    chunk = ParsedChunk(user.pk, 10**9 + next(_numbers), collector_id=unclaimed and user.pk, is_unclaimed=unclaimed)
    chunk.add(Normalised(list(observations), **content))
    write_for([user.pk], lambda: write([chunk]))
    return chunk.counts


def finish_jobs():
    """Do what the workers would: count uploads, void, merge, erase, recount and reprice."""
    for _ in range(5):
        digest_waiting()
        run_waiting_jobs()
        reprice_waiting()
        if not pending_jobs():
            return
    raise AssertionError(f"Jobs are stuck: {list(Job.objects.values())}")


def observations_of(row):
    return tables.observations_of([row.pk.bytes])[row.pk.bytes]


def overwrite(requests, **values):
    """Changes stored requests behind the ledger's back."""
    own, kinds = {name: value for name, value in values.items() if name not in KIND_FIELDS}, KindIds()
    for row in requests:
        kind_id = kinds[tuple(values.get(name, getattr(row, name)) for name in KIND_FIELDS)]
        kinds.save()
        requests.model.objects.filter(pk=row.pk).update(kind_id=kind_id, **own)
