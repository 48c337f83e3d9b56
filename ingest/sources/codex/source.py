"""Finds and recognises Codex's rollouts."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ingest.sources.base import Agent, Fields, JsonLines
from ingest.sources.codex.identity import AGENT
from ingest.sources.codex.normalise import normalise
from ingest.sources.codex.reduce import reduce_lines
from ingest.sources.codex.rows import VERSION, Row
from ingest.sources.decoding import text_of
from ingest.sources.finding import LINES, configured, files_under
from ingest.sources.recipes import Recipe
from ingest.sources.streams import file_lines

_TYPES = ("session_meta", "turn_context", "event_msg", "response_item", "token_usage_record")


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    folder = configured(environ, "CODEX_HOME", home) or home / ".codex"
    yield from files_under(folder / "sessions", LINES)
    yield from files_under(folder / "archived_sessions", LINES)


def recognises(fields: Fields) -> bool:
    return "payload" in fields and text_of(fields, "type") in _TYPES


def recipe(url: str, token: str) -> Recipe:
    settings = (
        '[otel]\nlog_user_prompt = false\nmetrics_exporter = "none"\n\n'
        f'[otel.exporter.otlp-http]\nendpoint = "{url}/v1/logs"\nprotocol = "binary"\n'
        f'headers = {{ Authorization = "Bearer {token}" }}'
    )
    return Recipe(
        "Codex",
        "tool arguments and output",
        "Codex sends tool arguments and output even with prompt logging off. "
        "Telemetry adds the title and warm-up calls that its session files lack.",
        (("Add to ~/.codex/config.toml", settings),),
    )


SOURCE = Agent(
    name=AGENT,
    title="Codex",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    variables=("CODEX_HOME",),
    formats=(JsonLines(recognises, reduce_lines),),
    location="~/.codex/sessions",
    has_telemetry=True,
    recipe=recipe,
    has_plans=True,
    reduce_file=lambda path, skipped: reduce_lines(file_lines(path, skipped), skipped),
)
