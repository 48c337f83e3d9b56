"""All that is stored of one person, as JSON Lines: one row a line, each naming its table."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import zstandard
from django.db.models import Model, Q
from msgspec import Raw, json, msgpack
from msgspec.structs import asdict

from ingest.ledger.models import AgentSession, RequestColumns, RunningTotal
from ingest.ledger.sessions import decode_facts
from ingest.ledger.tables import observations_of
from ingest.records import SessionTotal
from ingest.uploads.models import UploadChunk
from spendweb.accounts.addresses import addresses_of
from spendweb.accounts.models import Organisation, User
from spendweb.audit.models import Entry
from spendweb.insights.models import Checkpoint
from spendweb.pages.privacy.catalogue import Table, tables

ROWS_AT_ONCE = 500
CHUNKS_AT_ONCE = 4  # Each may unpack to a megabyte or more.


# Packed columns, made readable.
UNPACK: dict[tuple[type[Model], str], Callable[[bytes], object]] = {
    (AgentSession, "facts"): lambda packed: asdict(decode_facts(packed)) if packed else None,
    (RunningTotal, "total"): lambda packed: asdict(msgpack.decode(packed, type=SessionTotal)),
    (Checkpoint, "summary"): lambda packed: str(msgpack.decode(packed)),  # JSON cannot hold its keys.
    (UploadChunk, "body"): lambda packed: Raw(json.format(zstandard.decompress(packed), indent=-1)),
}
# An id alone says nothing.
NAMES = {"team": "team__name", "plan": "plan__name", "project": "project__name", "tag_set": "tag_set__tags"}


def export_lines(user: User) -> Iterator[bytes]:
    encode_lines = json.Encoder().encode_lines
    for table in tables(Organisation.current()):
        at_once = CHUNKS_AT_ONCE if table.model is UploadChunk else ROWS_AT_ONCE
        rows = _rows(table, user, at_once)
        while chunk := list(islice(rows, at_once)):
            if issubclass(table.model, RequestColumns):
                seen = observations_of(row["id"].bytes for row in chunk)
                chunk = [row | {"observed": list(map(asdict, seen.get(row["id"].bytes, ())))} for row in chunk]
            yield encode_lines(chunk)
    own = addresses_of(user)
    about_them = (
        Q(actor__in=own) | Q(subject__in=own) | Q(*(("subject__endswith", f" {a}") for a in own), _connector=Q.OR)
    )
    for entry in Entry.objects.filter(about_them).order_by("pk").values().iterator():
        yield encode_lines([{"table": Entry._meta.db_table} | entry])


def _rows(table: Table, user: User, at_once: int) -> Iterator[dict[str, Any]]:
    columns = [field.attname for field in table.exported_fields]
    columns += [NAMES[field.name] for field in table.fields if field.is_relation and field.name in NAMES]
    rows = table.model._default_manager.filter(**{table.owner: user.pk}).order_by().values(*columns)
    packed = {name: unpack for (model, name), unpack in UNPACK.items() if model is table.model}
    for row in rows.iterator(at_once):
        yield {"table": table.model._meta.db_table} | row | {name: read(row[name]) for name, read in packed.items()}
