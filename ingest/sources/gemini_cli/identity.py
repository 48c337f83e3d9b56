"""What Gemini CLI's chat files and telemetry must write in the same way."""

from ingest.sources import keys

AGENT = "gemini-cli"


def join(chat: str, input_tokens: int, cached: int, output: int, thoughts: int) -> str:
    """Takes Gemini's own counts. `chat` is the session's id or, for a sub-agent, the agent's."""
    return keys.in_session(AGENT, chat, input_tokens, cached, output, thoughts)
