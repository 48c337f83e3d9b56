"""What OpenCode's store and telemetry must write in the same way."""

from ingest.sources import keys

AGENT = "opencode"


def join(session: str, *counts: int, agent: str = AGENT) -> str:
    """Takes a sub-agent's own session, then uncached input, cache reads, cache writes and output with reasoning."""
    return keys.in_session(agent, session, *counts)
