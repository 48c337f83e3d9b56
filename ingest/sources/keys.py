"""How requests are named, so that every channel spells one request's identity the same way."""

import re
from datetime import datetime

RESPONSE, REQUEST = ISSUED = "response:", "request:"  # The ids that a provider issues.
PERSONAL = "~"
USAGE_RECORD = f"{PERSONAL}usage:"
COLLECTED = "collected:"  # Stands beside a personal key that a collector sent.
# Tade derives its agents' session ids from a task's name: a version 5 UUID for Claude Code, and "tade-…" for pi.
_DERIVED_SESSION = re.compile(r"~|tade-|[0-9a-f]{8}-[0-9a-f]{4}-5[0-9a-f]{3}-[89ab]")
_AGENTS_WITH_PERSONAL_SESSIONS = ("tade", "goose")
_LONGEST_REUSED_ID = len("chatcmpl-999")


def response(response_id: str) -> str:
    """The id in a provider's reply, such as msg_…, resp_… or chatcmpl-…."""
    return RESPONSE + response_id


def response_of_any_server(response_id: str, prompt: int, output: int) -> str:
    """Ollama draws its ids from a thousand, so such an id names a call only beside its counts."""
    if len(response_id) <= _LONGEST_REUSED_ID and response_id.startswith("chatcmpl-"):
        return personal(response_id, prompt, output)
    return response(response_id)


def request(request_id: str) -> str:
    """The id in a provider's request-id header."""
    return REQUEST + request_id


def in_session(agent: str, session: str, *parts: object) -> str:
    """A key or a join that includes an agent's session id, and so is global."""
    return ":".join((agent, session, *map(str, parts)))


def in_hour(agent: str, at: datetime, *counts: int) -> str:
    """A join for a fork's copy, which keeps the time of its call but does not name the session that made it."""
    return personal(agent, int(at.timestamp()) // 3600, *counts)


def personal(*parts: object) -> str:
    """A key or a join that means something only among one person's requests."""
    return PERSONAL + ":".join(map(str, parts))


def is_personal_session(agent: str, session: str) -> bool:
    """Whether the session's id is derived or counted, so that two people can have it for different sessions."""
    return agent in _AGENTS_WITH_PERSONAL_SESSIONS or _DERIVED_SESSION.match(session) is not None
