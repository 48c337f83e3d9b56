"""What month-end needs to know about the companies that send bills. Keys are the price book's provider names."""

from zoneinfo import ZoneInfo

NAMES = {
    "anthropic": "Anthropic",
    "openai": "OpenAI",
    "github-copilot": "GitHub Copilot",
    "openrouter": "OpenRouter",
    "bedrock": "Amazon Bedrock",
    "vertex": "Google Vertex AI",
    "azure": "Azure AI",
    "google": "Google",
    "cursor": "Cursor",
}
_SEAT_SELLERS = {
    "claude-code": "anthropic",
    "codex": "openai",
    "copilot-cli": "github-copilot",
    "gemini-cli": "google",
    "cursor": "cursor",
}
# These bill seats and usage on one invoice. The others' seats usually come on an invoice of their own.
HAS_ONE_INVOICE = {"cursor", "github-copilot"}
# These bills list the usage that a plan covers, and then take it off as an allowance.
LISTS_PLAN_USAGE = {"github-copilot"}
# The token classes that a provider's exports do not tell apart, each with the class that includes it.
MERGED_CLASSES = {
    "openrouter": {"cache_write": "input", "cache_write_long": "input"},
    "github-copilot": {"cache_write_long": "cache_write"},
    "openai": {"cache_write_long": "cache_write"},
}


def name(provider: str) -> str:
    return NAMES.get(provider, provider or "Unknown provider")


def seat_seller(agent: str) -> str:
    return _SEAT_SELLERS.get(agent, agent)


def zone(provider: str) -> ZoneInfo:
    """The time zone of the provider's billing days."""
    return ZoneInfo("America/Los_Angeles" if provider in ("vertex", "google") else "UTC")
