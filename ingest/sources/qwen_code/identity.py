"""What Qwen Code's chat files and telemetry must read in the same way. Both hold the same `api_response` event."""

from ingest.records import Billing, Counted
from ingest.sources import keys, providers

AGENT = "qwen-code"


def key(response_id: str, input_tokens: int, output: int) -> str:
    return keys.response_of_any_server(response_id, input_tokens, output)


def output_of(input_tokens: int, output: int, thoughts: int, total: int) -> int:
    """Thoughts are inside the output on most routes and beside it on Gemini's. The total shows which."""
    return min(max(total - input_tokens, output), output + thoughts)


def provider_of(auth_type: str, model: str) -> str:
    """`auth_type` is mostly the protocol, so the model's maker is taken to bill."""
    return "vertex" if auth_type == "vertex-ai" else providers.provider_of_model(model)


def billing_of(auth_type: str) -> Billing:
    return {"qwen-oauth": Billing.SUBSCRIPTION, "vertex-ai": Billing.METERED}.get(auth_type, Billing.UNKNOWN)


def counted_of(auth_type: str, model: str) -> Counted:
    """Anthropic charges more for cache writes, which Qwen Code leaves inside the input."""
    has_cache_writes = auth_type == "anthropic" or "claude" in model.lower()
    return Counted.NO_CACHE_SPLIT if has_cache_writes else Counted.PROVIDER
