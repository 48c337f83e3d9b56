"""Stores each combination of tags once."""

from hashlib import sha256

from msgspec import json

from ingest.ledger.models import TagSet
from ingest.tags import Tags


def tag_set_ids(wanted: set[Tags]) -> dict[Tags, int]:
    """The id of each set of tags, made where it is new."""
    if not wanted:
        return {}
    by_digest = {sha256(json.encode(tags)).digest(): tags for tags in wanted}
    ids = _stored(list(by_digest))
    if new := sorted(by_digest.keys() - ids.keys()):
        TagSet.objects.bulk_create((TagSet(digest=d, tags=dict(by_digest[d])) for d in new), ignore_conflicts=True)
        ids |= _stored(new)
    return {tags: ids[digest] for digest, tags in by_digest.items()}


def _stored(digests: list[bytes]) -> dict[bytes, int]:
    return {bytes(digest): pk for digest, pk in TagSet.objects.filter(digest__in=digests).values_list("digest", "pk")}
