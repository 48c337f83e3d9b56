"""Finds and recognises Amp's threads."""

from collections.abc import Mapping
from pathlib import Path

from ingest.sources.amp.normalise import normalise
from ingest.sources.amp.reduce import AGENT, VERSION, Row, reduce_document
from ingest.sources.base import Agent, Fields, JsonDocument
from ingest.sources.decoding import text_of
from ingest.sources.finding import data_home
from ingest.sources.streams import file_document


def find(home: Path, environ: Mapping[str, str]) -> list[Path]:
    return sorted(data_home(home, environ).glob("amp/threads/*.json"))


def recognises(fields: Fields) -> bool:
    return "messages" in fields and text_of(fields, "id").startswith("T-")


SOURCE = Agent(
    name=AGENT,
    title="Amp",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    variables=("XDG_DATA_HOME",),
    reduce_file=lambda path, skipped: reduce_document(file_document(path), skipped),
    formats=(JsonDocument(recognises, reduce_document),),
    location="~/.local/share/amp/threads",
)
