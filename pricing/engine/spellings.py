"""How clients spell a provider, a model, a tier, a speed and a region. Each is listed; none is guessed."""

import re

MAKERS = ("alibaba", "anthropic", "deepseek", "google", "minimax", "mistral", "moonshot", "openai", "xai", "zai")
# They resell other makers' models, and the book has no prices of theirs for those.
GATEWAYS = ("cursor", "unknown", "vercel")
# Their global endpoint costs less than a regional one, and requests often do not show which was called.
REGIONAL_CLOUDS = ("bedrock", "vertex")

_PROVIDER_SPELLINGS = {
    "alibaba": ("alibaba-cloud", "alibabacloud", "dashscope", "qwen"),
    "azure": ("azure-openai", "azure.ai.openai", "azure.ai.inference", "azure-foundry", "foundry"),
    "bedrock": ("amazon-bedrock", "aws", "aws-bedrock", "aws.bedrock", "bedrock-converse"),
    "fireworks": ("fireworks-ai",),
    "github-copilot": ("copilot", "github"),
    "google": ("gcp.gemini", "gcp.gen-ai", "gemini", "google-ai-studio", "google-genai", "google-gla"),
    "mistral": ("mistral-ai", "mistralai"),
    "moonshot": ("moonshot-ai", "moonshotai"),
    "openai": ("openai-codex",),
    "together": ("together-ai", "togetherai"),
    "vertex": ("gcp.vertex-ai", "google-vertex", "google-vertex-anthropic", "vertex-ai", "vertexai"),
    "xai": ("x-ai",),
    "zai": ("z-ai", "z.ai"),
}
_PROVIDERS = {spelling: name for name, spellings in _PROVIDER_SPELLINGS.items() for spelling in (name, *spellings)}
_ORDINARY = {"", "auto", "default", "none", "normal", "not_available", "null", "standard", "unspecified"}
_TIERS = {"on_demand": "", "on_demand_flex": "flex", "on_demand_priority": "priority", "standard_only": ""}
_SPEEDS = ("fast", "ultrafast")
_PROFILE_ARN = re.compile(r"arn:aws[\w-]*:bedrock:[\w-]*:\d*:(?:inference-profile|foundation-model)/")


def provider_name(reported: str) -> str:
    name = reported.strip().lower()
    return _PROVIDERS.get(name.replace("_", "-").replace(" ", "-"), name)


def bare_model(reported: str) -> str:
    """Without what only wraps the name: Bedrock's ARN, and the [1m] that Claude Code shows but never sends."""
    name = reported.strip()
    if wrapper := _PROFILE_ARN.match(name):
        name = name[wrapper.end() :]
    return name[:-4] if name.lower().endswith("[1m]") else name


def model_name(reported: str) -> str:
    return bare_model(reported).lower()


def maker_and_model(name: str) -> tuple[str, str]:
    """Gateways write a model as maker/model. The maker is empty for any other name."""
    prefix, _, model = name.partition("/")
    maker = provider_name(prefix)
    return (maker, model) if model and maker in MAKERS else ("", name)


def is_open_model(name: str) -> bool:
    """Of OpenRouter's names: whether several hosts sell the model, each at its own price."""
    return not name.startswith(("anthropic/", "openai/", "google/gemini", "x-ai/")) or "gpt-oss" in name


def service(provider: str, tier: str, speed: str) -> tuple[str, str]:
    """The tier and speed as cards are keyed, where the ordinary ones are empty."""
    tier, speed = _unless_ordinary(tier), _unless_ordinary(speed)
    tier = _TIERS.get(tier, tier)
    if tier in _SPEEDS and speed in ("", tier):
        tier, speed = "", tier
    # OpenAI renamed Priority to Fast, and answers "priority" to both.
    if provider in ("openai", "azure") and speed == "fast" and tier in ("", "priority"):
        return "priority", ""
    return tier, speed


def region(geo: str) -> str:
    return _unless_ordinary(geo)


def _unless_ordinary(reported: str) -> str:
    name = reported.strip().lower()
    return "" if name in _ORDINARY else name
