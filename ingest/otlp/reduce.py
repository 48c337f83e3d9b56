"""One export, as it is posted to the receiver."""

from datetime import datetime

from ingest.otlp import from_json, from_protobuf
from ingest.otlp.allow import allowed_rows
from ingest.otlp.readers import WANTED, row_type
from ingest.otlp.records import MAX_EXPORT_BYTES, Signal
from ingest.otlp.source import parts_of
from ingest.sources.parts import Part, Skipped, TooLarge

PROTOBUF = "application/x-protobuf"
JSON = "application/json"


def reduce_export(signal: Signal, body: bytes, content_type: str, skipped: Skipped, now: datetime) -> list[Part]:
    """No parts where it holds no usage. Raises Refused or TooLarge."""
    if not body:
        return []
    records = from_protobuf.decode(signal, body, WANTED) if content_type == PROTOBUF else from_json.decode(body, WANTED)
    parts, size = [], 0
    for part in parts_of(allowed_rows(records, row_type, skipped, now)):
        parts.append(part)
        # Each row repeats its resource's attributes, so the rows can be larger than the export.
        if (size := size + len(part.rows)) > MAX_EXPORT_BYTES:
            raise TooLarge(f"The export's usage takes more than {MAX_EXPORT_BYTES // 2**20} MiB. Send smaller batches.")
    return parts
