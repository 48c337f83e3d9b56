"""Finds Droid's sessions, and turns each into a running total. A session is two files, so it cannot be uploaded."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from ingest.records import Channel, Normalised, SessionTotal
from ingest.sources import providers
from ingest.sources.base import Agent
from ingest.sources.droid.reduce import AGENT, SETTINGS, VERSION, Row, reduce_file, transcript_of
from ingest.sources.finding import files_under
from ingest.sources.parts import Part
from ingest.sources.sessions import session_facts

_rows = msgspec.json.Decoder(list[Row]).decode


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    return files_under(home / ".factory" / "sessions", (SETTINGS,))


def normalise(part: Part) -> Normalised:
    found = Normalised()
    for row in _rows(part.rows):
        if (usage := row.token_usage) and row.last_at and part.session:
            counts = usage.input_tokens, usage.cache_read_tokens, usage.cache_creation_tokens, 0, usage.output_tokens, 0
            by_model = ((row.model or providers.UNKNOWN, counts),)
            provider = providers.provider_of_model(row.model)
            found.totals.append(
                SessionTotal(AGENT, part.session, "total", Channel.TRANSCRIPT, row.last_at, provider, by_model)
            )
            times = row.first_at, row.last_at
            found.sessions.append(session_facts(AGENT, part.session, part, [], *times, parent=row.calling_session_id))
    return found


SOURCE = Agent(
    name=AGENT,
    title="Droid",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    reduce_file=reduce_file,
    watched=lambda path: (path, transcript_of(path)),
    location="~/.factory/sessions",
)
