"""What Copilot CLI's events, session store and telemetry must write in the same way."""

from ingest.sources import keys

AGENT = "copilot-cli"


def join(session: str, input_tokens: int, output_tokens: int) -> str:
    """For the session store and compactions, which have no response id. The input includes the cache."""
    return keys.in_session(AGENT, session, input_tokens, output_tokens)
