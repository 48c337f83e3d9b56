"""Usage records as stored uploads, for tests of what the workers do with them."""

import json

from django.utils import timezone

from ingest.sources import usage
from ingest.sources.parts import Skipped
from ingest.uploads.store import store_upload
from tests.factories import JUNE


def usage_parts(*ids, at=JUNE, **fields):
    """By default each is a pay-per-use request of 100,000 input tokens, which costs $0.30."""
    common = {"at": at.isoformat(), "provider": "anthropic", "model": "claude-sonnet-4-6", "counted_by": "provider"}
    common |= {"tokens": {"input": 100_000}, "billing": "metered"}
    body = json.dumps({"records": [{"id": each, **common, **fields} for each in ids]}).encode()
    return usage.reduce_records(body, timezone.now(), may_name_people=True)


def send(user, *ids, owner=None, now=None, token_id=None, **fields):
    options = {"route": "usage", "now": now or timezone.now(), "token_id": token_id}
    return store_upload(
        user.pk, usage_parts(*ids, **fields), Skipped(), owner_of=owner and (lambda _: owner), **options
    )


def parse_with(monkeypatch, change):
    """A reader with a fault: `change` gives its observation for each right one."""
    right = usage._observation
    monkeypatch.setattr(usage, "_observation", lambda record: change(right(record)))
