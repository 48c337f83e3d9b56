"""Works out a session's times, turns and sub-agent labels while its rows are normalised."""

from datetime import datetime
from typing import Any

from msgspec import Raw

from ingest.records import Mark, MarkKind, Observation, SessionFacts
from ingest.sources.parts import Part

NO_TIME = "usage without a valid time"


class Turns:
    """A turn runs from a prompt to the last reply before the next one. A prompt that no reply follows is no turn."""

    def __init__(self, agent: str, marks: list[Mark]) -> None:
        self._agent = agent
        self._marks = marks
        self._started_at: datetime | None = None
        self._last: Observation | None = None

    def prompt(self, at: datetime | None) -> None:
        self.close()
        self._started_at = at

    def reply(self, request: Observation) -> None:
        self._last = request

    def close(self, at: datetime | None = None) -> None:
        if self._started_at and self._last and self._last.session:
            ended_at = max(at or self._last.occurred_at, self._started_at)
            self._marks.append(Mark(self._agent, self._last.session, MarkKind.TURN, self._started_at, ended_at))
        self._started_at = self._last = None


def span(requests: list[Observation], *also: datetime | None) -> tuple[datetime | None, datetime | None]:
    """The first and last time."""
    times = [request.occurred_at for request in requests] + [time for time in also if time]
    return min(times, default=None), max(times, default=None)


def subagent_label(kind: str, agent_id: str) -> str:
    """The kind of sub-agent, and the end of its id so that two of one kind differ."""
    return " ".join(filter(None, (kind, agent_id[-8:]))) or "sub-agent"


def count_skip(skipped: dict[str, int], reason: str) -> None:
    skipped[reason] = skipped.get(reason, 0) + 1


def session_facts(
    agent: str, key: str, part: Part, requests: list[Observation], *also: datetime | None, **details: Any
) -> SessionFacts:
    """Its times span the session's own requests and `also`. A fork's copies are older than the session."""
    first_at, last_at = span([request for request in requests if not request.copied], *also)
    return SessionFacts(agent, key, first_at, last_at, part.folder, first_at, part.remote, **details)


def is_tool_result(content: Raw) -> bool:
    """Whether a user message in Anthropic's format only returns a tool's result, and so starts no turn."""
    return b'"tool_result"' in bytes(memoryview(content)[:200])
