"""Finds and recognises Claude Code's transcripts."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ingest.sources.base import Agent, Fields, JsonLines
from ingest.sources.claude_code.identity import AGENT
from ingest.sources.claude_code.normalise import normalise
from ingest.sources.claude_code.reduce import reduce_file, reduce_lines
from ingest.sources.claude_code.rows import VERSION, Row, decode_allowed
from ingest.sources.finding import LINES, configured, distinct, files_under
from ingest.sources.recipes import Recipe, as_json, otlp_variables

# The desktop app gives each task a configuration folder of its own, under an account and an organisation.
# Only `projects` is read: the `audit.jsonl` beside it repeats the usage.
_DESKTOP_PROJECTS = [f"local-agent-mode-sessions/{'*/' * depth}.claude/projects" for depth in (3, 4)]


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    chosen = configured(environ, "CLAUDE_CONFIG_DIR", home)
    for folder in [chosen] if chosen else [home / ".claude", home / ".config" / "claude"]:
        yield from files_under(folder / "projects", LINES)
    for folder in _desktop_folders(home, environ):
        for pattern in _DESKTOP_PROJECTS:
            for projects in sorted(folder.glob(pattern)):
                yield from files_under(projects, LINES)


def _desktop_folders(home: Path, environ: Mapping[str, str]) -> list[Path]:
    """Every system's folders are tried on every system, because a home folder can be shared or copied."""
    parents = [
        home / "Library" / "Application Support",
        home / "AppData" / "Roaming",
        configured(environ, "APPDATA", home),
        *sorted(home.glob("AppData/Local/Packages/Claude_*/LocalCache/Roaming")),  # From the Microsoft Store.
        home / ".config",
        configured(environ, "XDG_CONFIG_HOME", home),
    ]
    return [parent / name for parent in distinct(parents) for name in ("Claude", "Claude-3p")]


def recognises(fields: Fields) -> bool:
    return "type" in fields and any(name in fields for name in ("sessionId", "leafUuid", "isSnapshotUpdate"))


def recipe(url: str, token: str) -> Recipe:
    settings = {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    }
    return Recipe(
        "Claude Code",
        "",
        "Prompts and replies are redacted unless you turn their logging on. "
        "Telemetry adds the compaction, search and title calls that transcripts lack.",
        (("Add to ~/.claude/settings.json", as_json({"env": settings | otlp_variables(url, token)})),),
    )


SOURCE = Agent(
    name=AGENT,
    title="Claude Code",
    version=VERSION,
    reader_version=2,
    row=Row,
    decode_rows=decode_allowed,
    normalise=normalise,
    find=find,
    variables=("APPDATA", "CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME"),
    formats=(JsonLines(recognises, reduce_lines),),
    location="~/.claude/projects",
    has_telemetry=True,
    recipe=recipe,
    has_plans=True,
    reduce_file=reduce_file,
)
