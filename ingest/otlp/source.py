"""OTLP as an entry of the source registry."""

import operator
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import reduce

import msgspec

from ingest.otlp import from_json
from ingest.otlp.allow import Addressed, allowed_rows
from ingest.otlp.normalise import normalise_rows
from ingest.otlp.readers import READERS, ROWS, WANTED, row_type
from ingest.otlp.rows import EMAIL
from ingest.records import Normalised
from ingest.sources.base import Fields, JsonLines, Source
from ingest.sources.batching import parts_by_person
from ingest.sources.decoding import MAX_UNREADABLE_LINES
from ingest.sources.parts import Part, Refused, Skipped
from ingest.sources.recipes import Recipe, as_exports

NAME, VERSION = "otlp", 2

_decode_rows = msgspec.json.Decoder(list[reduce(operator.or_, ROWS)]).decode  # type: ignore[misc]


def parts_of(rows: Iterable[Addressed]) -> Iterator[Part]:
    return parts_by_person(rows, NAME, VERSION)


def recognises(fields: Fields) -> bool:
    return not fields.keys().isdisjoint(("resourceSpans", "resourceLogs", "resourceMetrics"))


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    """A Collector's export file: one export on each line."""
    return parts_of(_rows_of_lines(lines, skipped, datetime.now(UTC)))


def _rows_of_lines(lines: Iterable[bytes], skipped: Skipped, now: datetime) -> Iterator[Addressed]:
    unreadable = 0
    for number, line in enumerate(lines, 1):
        if not line or line.isspace():
            continue
        try:
            yield from allowed_rows(from_json.decode(line, WANTED), row_type, skipped, now, number)
        except Refused as refusal:
            skipped.add(str(refusal), number)
            if (unreadable := unreadable + 1) > MAX_UNREADABLE_LINES:
                raise Refused(f"More than {MAX_UNREADABLE_LINES:,} lines of the file are unreadable.") from None


def normalise(part: Part) -> Normalised:
    return normalise_rows(_decode_rows(part.rows))


def recipe(url: str, token: str) -> Recipe:
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{token}",
        "OTEL_RESOURCE_ATTRIBUTES": "spendweb.project=my-project",
    }
    return Recipe(
        "Your own applications",
        "prompts and replies, with most instrumentations",
        "Spendweb reads the spans of OpenTelemetry GenAI, OpenLLMetry, OpenInference, pydantic-ai, the Anthropic SDK, "
        "the Vercel AI SDK, Google ADK and Strands. It discards prompts and replies as they arrive.",
        (
            ("Set in the application’s environment", as_exports(variables)),
            ("With the Vercel AI SDK 6, add to each call", "experimental_telemetry: { isEnabled: true }"),
            (
                "With the Vercel AI SDK 7, register the OpenTelemetry integration of this package",
                "npm install @ai-sdk/otel",
            ),
            (
                "With Google ADK, call at start-up",
                "from google.adk.telemetry.setup import maybe_set_otel_providers\nmaybe_set_otel_providers()",
            ),
            (
                "With Strands, call at start-up",
                "from strands.telemetry import StrandsTelemetry\nStrandsTelemetry().setup_otlp_exporter()",
            ),
        ),
    )


SOURCE = Source(
    name=NAME,
    title="OpenTelemetry",
    version=VERSION,
    reader_version=2,
    other_fields=tuple(sorted({EMAIL}.union(*(reader.attributes() for reader in READERS)))),
    normalise=normalise,
    formats=(JsonLines(recognises, reduce_lines),),
    location="The JSON Lines of a Collector’s file exporter",
    recipe=recipe,
)
