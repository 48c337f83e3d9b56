"""The latest budget decision for each session. It lets most hook calls do without the network and slow imports."""

import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ingest.push import disk

# A block is checked again soon, so that an override shows. An absent server is not waited for on every tool call.
FRESH_SECONDS = {"allowed": 15, "blocked": 5, "unknown": 30}
USABLE_SECONDS = 120  # Until then, an older "allowed" still lets a tool run while it is renewed in the background.
KEPT_SECONDS = 600

# No model that agents use costs more than this. The bound only decides when to ask the server, which has the prices.
MOST_USD_PER_MTOK = {"input": 30, "cache_read_input": 3, "cache_creation_input": 60, "output": 180}
MAX_SCANNED_BYTES = 2**21
_COUNT = re.compile(rf'"({"|".join(MOST_USD_PER_MTOK)})_tokens": ?(\d{{1,15}})'.encode())


class Session(NamedTuple):
    """All that the client takes from a hook's request."""

    agent: str
    id: str
    transcript: str
    folder: str

    def files(self) -> list[Path]:
        """The transcript, and those of its sub-agents."""
        if not Path(self.transcript).name or "\0" in self.transcript:
            return []
        return [Path(self.transcript), *Path(self.transcript).with_suffix("").glob("subagents/**/*.jsonl")]

    def sizes(self) -> dict[str, int]:
        sizes = {}
        for file in self.files():
            with suppress(OSError):
                sizes[str(file)] = file.stat().st_size
        return sizes


class Decision(NamedTuple):
    answer: str  # A key of FRESH_SECONDS.
    at: float
    reason: str = ""
    note: str = ""  # For the status line.
    headroom_usd: float = 0
    headroom_tokens: int = 0
    counted_bytes: dict[str, int] = {}  # How much of each transcript the server had counted.

    def is_fresh(self, now: float) -> bool:
        return now - self.at < FRESH_SECONDS[self.answer]

    def share_used(self, session: Session) -> float:
        """The most of the headroom that the session can have used since. From 1 on, the server must be asked."""
        usd = tokens = 0.0
        for path, size in session.sizes().items():
            start = min(self.counted_bytes.get(path, 0), size)
            if size - start > MAX_SCANNED_BYTES:
                return 1
            for kind, count in _counts(Path(path), start, size):
                usd, tokens = usd + count * MOST_USD_PER_MTOK[kind] / 1e6, tokens + count
        return max(usd / max(self.headroom_usd, 1e-9), tokens / max(self.headroom_tokens, 1e-9))


def load(session_id: str, now: float) -> Decision | None:
    try:
        decision = Decision(**disk.read_note(_name(session_id)))
        return decision if 0 <= now - decision.at < KEPT_SECONDS and decision.answer in FRESH_SECONDS else None
    except TypeError:
        return None


def save(session_id: str, decision: Decision) -> None:
    disk.write_note(_name(session_id), decision._asdict())
    with suppress(OSError):
        for other in (disk.state_folder() / "decisions").iterdir():
            if decision.at - other.stat().st_mtime > KEPT_SECONDS:
                other.unlink()


def _counts(path: Path, start: int, end: int) -> list[tuple[str, int]]:
    if start == end:
        return []
    try:
        with path.open("rb") as file:
            file.seek(start)
            lines = file.read(end - start).splitlines()
    except OSError:
        return []
    return [(kind.decode(), int(count)) for line in lines for kind, count in set(_COUNT.findall(line))]


def _name(session_id: str) -> str:
    """A decision holds for one session under one login."""
    saved = disk.settings_path()
    login = [os.environ.get("SPENDWEB_URL"), os.environ.get("SPENDWEB_TOKEN"), saved.exists() and saved.stat().st_mtime]
    safe_id = re.sub(r"[^\w-]", "_", session_id[:80], flags=re.ASCII)
    return f"decisions/{safe_id}-{zlib.crc32(json.dumps([session_id, login]).encode()):x}"
