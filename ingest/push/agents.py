"""The agents on this machine, and their files."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ingest.push.files import AgentFile, stamped
from ingest.push.settings import Settings
from ingest.sources.agents import AGENTS
from ingest.sources.parts import Part, Refused, Skipped

RECENT_FILES = 200


def all_files() -> list[AgentFile]:
    """Newest first, so that a long backfill shows this week soonest."""
    home = Path.home()
    files = [file for agent in AGENTS.values() for file in stamped(agent, agent.find(home, os.environ))]
    return sorted(files, key=lambda file: -file.changed_at)


def names_in(files: Iterable[AgentFile]) -> list[str]:
    return sorted({file.agent.name for file in files})


def found() -> list[str]:
    """The agents that have files here, or are installed and have not been used yet."""
    home = Path.home()
    return [name for name, agent in AGENTS.items() if shutil.which(_program(name)) or any(agent.find(home, os.environ))]


def started_by(command: str) -> str:
    """The agent that a command starts, where its name shows that."""
    return next((name for name in AGENTS if _program(name) == Path(command).stem.lower()), "")


def title(name: str) -> str:
    return AGENTS[name].title


def readable_parts(file: AgentFile) -> Iterator[Part]:
    """For looking around. It is the sync that reports a file that cannot be read."""
    with suppress(Refused, OSError):
        yield from file.agent.reduce_file(file.path, Skipped())


def latest_session_in(folder: Path, settings: Settings) -> str:
    """The session that last made a request in this folder, or in the nearest one above it that has any."""
    candidates = []
    for file in all_files()[:RECENT_FILES]:
        for part in readable_parts(file):
            started_in = Path(part.folder)
            within = started_in == folder or (folder.is_relative_to(started_in) and started_in != Path.home())
            if within and not settings.excludes(part.folder):
                requests = file.agent.normalise(part).observations
                candidates += [(len(started_in.parts), r.occurred_at, r.session) for r in requests if r.session]
        if candidates and max(candidates)[0] == len(folder.parts):
            break
    return max(candidates)[2] if candidates else ""


def _program(name: str) -> str:
    """`claude` for claude-code, `gemini` for gemini-cli."""
    return name.partition("-")[0]
