"""Finds and recognises Tade's journal. pi's source finds the session of Tade's own chat."""

from collections.abc import Mapping
from pathlib import Path

from ingest.sources.base import Agent, Fields, JsonLines
from ingest.sources.streams import file_lines
from ingest.sources.tade.folders import tade_home
from ingest.sources.tade.normalise import normalise
from ingest.sources.tade.reduce import AGENT, VERSION, Row, reduce_lines


def find(home: Path, environ: Mapping[str, str]) -> list[Path]:
    return list(tade_home(home, environ).glob("events.jsonl"))


def recognises(fields: Fields) -> bool:
    return fields.keys() >= {"seq", "ts", "urgency", "detail"}


SOURCE = Agent(
    name=AGENT,
    title="Tade",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    variables=("TADE_HOME",),
    reduce_file=lambda path, skipped: reduce_lines(file_lines(path, skipped), skipped, path.parent),
    formats=(JsonLines(recognises, reduce_lines),),
    location="~/.tade/events.jsonl",
)
