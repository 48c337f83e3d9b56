"""Keeps track of format drift on a laptop from one sync to the next. It also notices files that grow without usage."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct

from ingest.records import Normalised
from ingest.sources.agents import AGENTS
from ingest.sources.base import Agent, LaptopSource
from ingest.sources.batching import PartHeader
from ingest.sources.drift import ADVICE, MAX_DRIFT_NOTES, Drift, DriftKind
from ingest.sources.parts import Part, Skipped

REPORTED_FOR = timedelta(days=7)  # After the drift was last seen.
# A prompt or a tool's result is written before the reply that has the counts, so some growth without usage is normal.
MAX_IDLE_SYNCS = 3
MAX_IDLE_BYTES = 2**18
MAX_REPEATED_COUNTS = 4  # Agents repeat earlier calls' counts, for example in a sub-agent's result.
MAX_SEARCHED_BYTES = 2**22
MAX_REMEMBERED_FILES = 100  # For each agent.

# Every allow-list has an output count whose name starts like this.
_OUTPUT_COUNT = re.compile(rb'"output\w*":(\d+)')
_ANY_INPUT_COUNT = re.compile(rb'"(?:input|(?:input|prompt)_?tokens?(?:_?count)?)": ?([1-9]\d*)', re.I)

SOURCE = LaptopSource(
    name="format-drift",
    title="Format changes",
    version=1,
    row=Drift,
    normalise=lambda part: Normalised(),
)


class _FileState(Struct, array_like=True):
    size_bytes: int = 0
    checksum: int = 0  # It changes with each new request, and is 0 for a file without usage.
    changed_at: float = 0


class _AgentState(Struct):
    version: int
    files: dict[str, _FileState] = {}  # The newest, by path.
    idle_syncs: int = 0  # Since the last usage: the syncs at which its files had grown, and by how much.
    idle_bytes: int = 0
    last_seen: list[tuple[Drift, datetime]] = []


class _Growth(Struct):
    """What one sync saw of one agent."""

    size_bytes: int = 0
    has_usage: bool = False
    has_unread_counts: bool = False
    drift: set[Drift] = set()


class DriftWatch:
    """Read each changed file through `read`, call `finish` after the last, and store `dump()` for the next sync."""

    def __init__(self, stored: bytes | str = b"") -> None:
        self._agents: dict[str, _AgentState] = {}
        self._growth: dict[str, _Growth] = {}
        with suppress(msgspec.DecodeError):
            states = msgspec.json.decode(stored, type=dict[str, _AgentState])
            # A new reader starts afresh, as it may know what the earlier one did not.
            self._agents = {n: s for n, s in states.items() if n in AGENTS and s.version == AGENTS[n].version}

    def read(self, agent: Agent, path: Path, skipped: Skipped) -> Iterator[Part]:
        """The same as `agent.reduce_file`."""
        growth = self._growth.setdefault(agent.name, _Growth())
        status, checksum = path.stat(), 0
        try:
            for part in agent.reduce_file(path, skipped):
                counts = _OUTPUT_COUNT.findall(part.rows)
                checksum += len(counts) + sum(map(int, counts))
                yield part
        finally:
            growth.drift |= skipped.drift
        files = self._agents.setdefault(agent.name, _AgentState(agent.version)).files
        earlier = files.get(str(path), _FileState())
        files[str(path)] = _FileState(status.st_size, checksum, status.st_mtime)
        if checksum != earlier.checksum:
            growth.has_usage = True
        elif status.st_size > earlier.size_bytes and path.is_file():
            growth.size_bytes += status.st_size - earlier.size_bytes
            unread = _input_counts(path, earlier.size_bytes)
            growth.has_unread_counts |= len(unread) > (MAX_REPEATED_COUNTS if checksum else 0)

    def finish(self, now: datetime) -> Part | None:
        """Returns the part that tells the server of the current drift, if there is any."""
        for name, growth in self._growth.items():
            _update(name, self._agents.setdefault(name, _AgentState(AGENTS[name].version)), growth, now)
        self._growth.clear()
        drift = self.current(now)
        return PartHeader(SOURCE.name, SOURCE.version).part(drift) if drift else None

    def current(self, now: datetime) -> list[Drift]:
        seen = (drift for state in self._agents.values() for drift, at in state.last_seen if now - at < REPORTED_FOR)
        return sorted(seen)[:MAX_DRIFT_NOTES]

    def messages(self, now: datetime) -> list[str]:
        return [f"{drift.problem(AGENTS[drift.agent].title)} {ADVICE}" for drift in self.current(now)]

    def dump(self) -> bytes:
        return msgspec.json.encode(self._agents)


def _update(agent: str, state: _AgentState, growth: _Growth, now: datetime) -> None:
    no_usage = Drift(agent, DriftKind.NO_USAGE)
    last_seen = {drift: at for drift, at in state.last_seen if now - at < REPORTED_FOR}
    if growth.has_usage:
        state.idle_syncs = state.idle_bytes = 0
        last_seen.pop(no_usage, None)
    elif growth.size_bytes:
        state.idle_syncs += 1
        state.idle_bytes += growth.size_bytes
        if state.idle_syncs >= MAX_IDLE_SYNCS and state.idle_bytes >= MAX_IDLE_BYTES:
            last_seen[no_usage] = now
    if growth.has_unread_counts:
        last_seen[no_usage] = now
    state.last_seen = list((last_seen | dict.fromkeys(growth.drift, now)).items())[:MAX_DRIFT_NOTES]
    # A file that is forgotten looks new when it next changes, which delays a report by one sync.
    state.files = dict(sorted(state.files.items(), key=lambda item: -item[1].changed_at)[:MAX_REMEMBERED_FILES])


def _input_counts(path: Path, start: int) -> set[bytes]:
    """The different numbers that look like an input count, whatever the format around them."""
    with path.open("rb") as file:
        file.seek(start)
        return set(_ANY_INPUT_COUNT.findall(file.read(MAX_SEARCHED_BYTES)))
