"""What Codex's rollouts and telemetry must write in the same way."""

from ingest.sources import keys, providers

AGENT = "codex"


def join(thread: str, input_tokens: int, cached: int, output: int, reasoning: int) -> str:
    """Takes Codex's own counts, where input includes cache, and a sub-agent's own thread."""
    return keys.in_session(AGENT, thread, input_tokens, cached, output, reasoning)


def tier(service_tier: str | None) -> str:
    """OpenAI bills `fast` and `priority` as one tier."""
    name = providers.modifier(service_tier)
    return "priority" if name == "fast" else name
