"""An agent's file, with what shows whether it has changed."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ingest.sources.base import Agent


class AgentFile(NamedTuple):
    agent: Agent
    path: Path
    size_bytes: int
    changed_at: float
    stamp: str  # Differs once the file, or the allow-list, has changed.


def stamped(agent: Agent, paths: Iterable[Path]) -> list[AgentFile]:
    """Those of the paths that exist."""
    files = []
    for path in paths:
        stats = []
        for watched in agent.watched(path):
            try:
                stats.append(watched.stat())
            except FileNotFoundError:
                continue
            except OSError:  # Reading it will fail too, and say why.
                stats.append(os.stat_result((0,) * 10))
        if stats:
            stamp = " ".join(f"{stat.st_size}:{stat.st_mtime_ns}" for stat in stats)
            changed_at = max(stat.st_mtime for stat in stats)
            files.append(AgentFile(agent, path, stats[0].st_size, changed_at, f"v{agent.version} {stamp}"))
    return files
