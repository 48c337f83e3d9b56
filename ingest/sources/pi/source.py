"""Finds and recognises pi's session files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from ingest.sources.base import Agent, Fields, JsonLines
from ingest.sources.decoding import RowReader, text_of
from ingest.sources.finding import LINES, configured, distinct, expanded, files_under, side_file
from ingest.sources.pi.normalise import normalise
from ingest.sources.pi.reduce import AGENT, reduce_lines
from ingest.sources.pi.rows import VERSION, Row
from ingest.sources.streams import file_lines
from ingest.sources.tade.folders import tade_home


class Settings(Struct, rename="camel"):
    session_dir: str = ""


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """Earlier sessions stay where they were when the folder is changed, so every folder is read."""
    agent_folder = configured(environ, "PI_CODING_AGENT_DIR", home) or home / ".pi" / "agent"
    settings = side_file(agent_folder / "settings.json", RowReader(Settings)) or Settings()
    in_settings = expanded(settings.session_dir, home)
    folders = [
        agent_folder / "sessions",
        configured(environ, "PI_CODING_AGENT_SESSION_DIR", home),
        # pi resolves a relative path in the folder where it starts. Of those, only the home folder is known here.
        home / in_settings if in_settings and in_settings.name not in ("", "..") else None,
        tade_home(home, environ) / "orchestrator" / "sessions",
    ]
    found = (path for folder in distinct(folders) for path in files_under(folder, LINES))
    # An extension keeps copies of its sub-agents' messages there, without their ids.
    return (path for path in distinct(found) if "subagent-artifacts" not in path.parts)


def recognises(fields: Fields) -> bool:
    """Recognises the header, or a message if the header is damaged."""
    kind = text_of(fields, "type")
    return (kind == "session" and "cwd" in fields) or (kind == "message" and fields.keys() >= {"parentId", "message"})


SOURCE = Agent(
    name=AGENT,
    title="pi",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "TADE_HOME"),
    formats=(JsonLines(recognises, reduce_lines),),
    location="~/.pi/agent/sessions",
    reduce_file=lambda path, skipped: reduce_lines(file_lines(path, skipped), skipped),
)
