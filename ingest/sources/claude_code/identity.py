"""What Claude Code's transcripts and telemetry must write in the same way."""

AGENT = "claude-code"


def join(session: str, uncached: int, cache_read: int, cache_writes: int) -> str:
    """For calls without a request id. Output is left out, as a transcript may have only the opening count."""
    return f"{AGENT}:{session}:{uncached}:{cache_read}:{cache_writes}"
