"""Finds and recognises Copilot CLI's session events."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ingest.sources.base import Agent, Fields, JsonLines
from ingest.sources.copilot_cli.identity import AGENT
from ingest.sources.copilot_cli.normalise import normalise
from ingest.sources.copilot_cli.reduce import VERSION, Row, reduce_lines
from ingest.sources.copilot_cli.store import reduce_store
from ingest.sources.databases import with_log
from ingest.sources.decoding import text_of
from ingest.sources.finding import configured
from ingest.sources.parts import Part, Skipped
from ingest.sources.recipes import SHELL_PROFILE, Recipe, as_alias, otlp_variables
from ingest.sources.streams import file_lines


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """The sessions' folders also hold the agent's working files, so only the event logs are taken."""
    folder = configured(environ, "COPILOT_HOME", home) or home / ".copilot"
    for pattern in ("session-state/*/events.jsonl", "session-state/*.jsonl", "session-store.db"):
        yield from sorted(folder.glob(pattern))


def reduce_file(path: Path, skipped: Skipped) -> Iterator[Part]:
    return reduce_store(path, skipped) if path.suffix == ".db" else reduce_lines(file_lines(path, skipped), skipped)


def recognises(fields: Fields) -> bool:
    return "data" in fields and text_of(fields, "type").startswith("session.")


def recipe(url: str, token: str) -> Recipe:
    return Recipe(
        "Copilot CLI",
        "",
        "Messages are left out unless you turn content capture on.",
        ((SHELL_PROFILE, as_alias("copilot", otlp_variables(url, token))),),
    )


SOURCE = Agent(
    name=AGENT,
    title="Copilot CLI",
    version=VERSION,
    reader_version=2,
    row=Row,
    normalise=normalise,
    find=find,
    variables=("COPILOT_HOME",),
    formats=(JsonLines(recognises, reduce_lines),),
    location="~/.copilot/session-state",
    has_telemetry=True,
    recipe=recipe,
    has_plans=True,
    reduce_file=reduce_file,
    watched=lambda path: with_log(path) if path.suffix == ".db" else (path,),
)
