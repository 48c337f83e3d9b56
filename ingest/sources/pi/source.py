"""Finds and recognises pi's session files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ingest.sources.base import Agent, Fields, JsonLines, field_paths
from ingest.sources.decoding import text_of
from ingest.sources.finding import LINES, configured, files_under
from ingest.sources.pi.normalise import normalise
from ingest.sources.pi.reduce import AGENT, reduce_lines
from ingest.sources.pi.rows import VERSION, Row
from ingest.sources.streams import file_lines


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    agent_folder = configured(environ, "PI_CODING_AGENT_DIR", home) or home / ".pi" / "agent"
    folder = configured(environ, "PI_CODING_AGENT_SESSION_DIR", home) or agent_folder / "sessions"
    # An extension keeps copies of its sub-agents' messages there, without their ids.
    return (path for path in files_under(folder, LINES) if "subagent-artifacts" not in path.relative_to(folder).parts)


def recognises(fields: Fields) -> bool:
    """By its header or, where that is damaged, by a message."""
    kind = text_of(fields, "type")
    return (kind == "session" and "cwd" in fields) or (kind == "message" and fields.keys() >= {"parentId", "message"})


SOURCE = Agent(
    name=AGENT,
    title="pi",
    version=VERSION,
    row=Row,
    fields=field_paths(Row),
    normalise=normalise,
    find=find,
    variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
    formats=(JsonLines(recognises, reduce_lines),),
    location="~/.pi/agent/sessions",
    reduce_file=lambda path, skipped: reduce_lines(file_lines(path, skipped), skipped),
)
