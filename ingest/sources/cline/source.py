"""Finds and recognises Cline's message files. Its `settings` folder holds keys, and is never opened."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ingest.sources.base import Agent, Fields, JsonDocument
from ingest.sources.cline.normalise import normalise
from ingest.sources.cline.reduce import AGENT, VERSION, Row, SessionFile, reduce_document
from ingest.sources.decoding import RowReader
from ingest.sources.finding import configured, side_file
from ingest.sources.parts import Part, Skipped
from ingest.sources.streams import file_document

_session_files = RowReader(SessionFile)


def find(home: Path, environ: Mapping[str, str]) -> list[Path]:
    base = configured(environ, "CLINE_DIR", home) or home / ".cline"
    data = configured(environ, "CLINE_DATA_DIR", home) or base / "data"
    sessions = configured(environ, "CLINE_SESSION_DATA_DIR", home) or data / "sessions"
    return sorted(sessions.glob("*/*.messages.json"))


def reduce_file(path: Path, skipped: Skipped) -> Iterator[Part]:
    return reduce_document(file_document(path), skipped, side_file(_session_file(path), _session_files))


def _session_file(path: Path) -> Path:
    return path.with_name(f"{path.parent.name}.json")


def recognises(fields: Fields) -> bool:
    return fields.keys() >= {"sessionId", "messages"} and ("origin" in fields or "agent" in fields)


SOURCE = Agent(
    name=AGENT,
    title="Cline",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    variables=("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"),
    reduce_file=reduce_file,
    watched=lambda path: (path, _session_file(path)),
    formats=(JsonDocument(recognises, reduce_document),),
    location="~/.cline/data/sessions",
)
