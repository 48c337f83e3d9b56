"""Stores each kind of request once."""

from hashlib import blake2b
from operator import itemgetter
from typing import Any

from django.db import connection
from msgspec import json

from ingest.ledger.models import KIND_FIELDS, RequestKind

Kind = tuple[Any, ...]  # The values of KIND_FIELDS.

_COLUMNS = ", ".join(field.column or "" for field in RequestKind._meta.fields if field.name in KIND_FIELDS)
_ROW = f"({', '.join(['%s'] * (1 + len(KIND_FIELDS)))})"

kind_of = itemgetter(*KIND_FIELDS)  # Turns a dict of these fields into a Kind.


def with_kind(table: str) -> str:
    """What follows FROM to read requests with the columns of their kinds. Postgres drops the join if none is read."""
    return f"{table} LEFT JOIN ledger_requestkind USING (kind_id)"


class KindIds(dict[Kind, int]):
    """An id is a hash of the kind, so looking one up needs no query. Call `save` before any row uses it."""

    def __missing__(self, kind: Kind) -> int:
        self[kind] = pk = int.from_bytes(blake2b(json.encode(kind), digest_size=8).digest(), signed=True)
        return pk

    def save(self) -> None:
        # In one order, so that two writers cannot wait for each other.
        if rows := sorted((pk, *kind) for kind, pk in self.items()):
            with connection.cursor() as cursor:
                cursor.execute(
                    f"""INSERT INTO ledger_requestkind (kind_id, {_COLUMNS}) VALUES {", ".join([_ROW] * len(rows))}
                    ON CONFLICT DO NOTHING""",
                    [value for row in rows for value in row],
                )
