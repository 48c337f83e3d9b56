"""The session id that Tade gives the agent of a task. It joins the journal to that agent's own files."""

import re
from contextlib import suppress
from hashlib import sha1
from pathlib import Path
from uuid import UUID

from ingest.sources.values import Id, fitting


def session_id(harness: str, task: str, tade_home: Path | None) -> str:
    digest = sha1(f"tade:{task}".encode(), usedforsecurity=False)
    if harness == "claude-code":
        return str(UUID(bytes=digest.digest()[:16], version=5))
    if harness == "codex" and tade_home and (thread := _codex_thread(tade_home, digest.hexdigest()[:24])):
        return thread
    return fitting("tade-" + re.sub(r"[^A-Za-z0-9-]+", "-", task), Id)


def _codex_thread(tade_home: Path, key: str) -> str:
    """Codex chooses its own id, which Tade writes down in its folder."""
    for depth in range(3):
        for path in tade_home.glob(f"{'*/' * depth}codex/{key}/thread"):
            with suppress(OSError, UnicodeDecodeError):
                return fitting(path.read_text(encoding="utf-8").strip(), Id)
    return ""
