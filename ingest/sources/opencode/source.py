"""Finds OpenCode's database, and recognises its exports."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ingest.sources.base import Agent, Fields, JsonDocument, field_paths
from ingest.sources.finding import configured
from ingest.sources.opencode.database import reduce_database, write_ahead_log
from ingest.sources.opencode.identity import AGENT
from ingest.sources.opencode.normalise import normalise
from ingest.sources.opencode.reduce import VERSION, Row, reduce_export
from ingest.sources.recipes import SHELL_PROFILE, Recipe, as_alias, as_json, otlp_variables


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """Each release channel has a database of its own."""
    data = configured(environ, "XDG_DATA_HOME", home) or home / ".local" / "share"
    yield from sorted((data / "opencode").glob("opencode*.db"))


def recognises(fields: Fields) -> bool:
    return "info" in fields and "messages" in fields


def recipe(url: str, token: str) -> Recipe:
    return Recipe(
        "OpenCode",
        "full prompts, replies and tool results",
        "OpenCode sends whole conversations. Its run command often exits before it has sent everything, "
        "so keep spendweb-push too. Telemetry adds the title calls that its database lacks.",
        (
            ("Add to opencode.json", as_json({"experimental": {"openTelemetry": True}})),
            (SHELL_PROFILE, as_alias("opencode", otlp_variables(url, token))),
        ),
    )


SOURCE = Agent(
    name=AGENT,
    title="OpenCode",
    version=VERSION,
    row=Row,
    fields=field_paths(Row),
    normalise=normalise,
    find=find,
    variables=("XDG_DATA_HOME",),
    formats=(JsonDocument(recognises, reduce_export),),
    location="opencode export SESSION > session.json",
    has_telemetry=True,
    recipe=recipe,
    reduce_file=reduce_database,
    watched=lambda path: (path, write_ahead_log(path)),
)
