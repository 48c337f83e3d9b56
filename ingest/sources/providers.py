"""Who bills, and on what terms, in the price book's spelling."""

import re

from ingest.records import Billing

_SPELLINGS = {
    "bedrock": (
        "amazon-bedrock",
        "aws-bedrock",
        "aws.bedrock",
        "aws",
        "mantle",
        "bedrock_converse",
        "bedrock_mantle",
        "bedrock.anthropic",
    ),
    "vertex": (
        "google-vertex",
        "google-vertex-anthropic",
        "anthropic-vertex",
        "vertex.anthropic",
        "vertex-ai",
        "vertex_ai",
        "vertex_ai_beta",
        "gcp.vertex_ai",
        "google.vertex",
        "google.vertex.anthropic",
        "googlevertex.anthropic",
    ),
    "google": ("gemini", "google-gemini-cli", "google-ai-ultra", "gcp.gemini", "gcp.gen_ai", "google-gla"),
    "openai": ("openai-codex", "chatgpt", "text-completion-openai"),
    "anthropic": ("firstparty",),
    "azure": (
        "azure-openai",
        "azure-openai-responses",
        "azure-cognitive-services",
        "azure.ai.openai",
        "foundry",
        "azure_ai",
    ),
    "moonshot": ("moonshotai", "moonshotai-cn", "kimi-coding", "kimi-for-coding"),
    "zai": ("z-ai", "z.ai", "zhipuai", "zai-coding-plan", "zai-coding-cn"),
    "alibaba": ("dashscope", "qwen", "alibaba-cn"),
    "xai": ("x-ai", "x_ai"),
    "mistral": ("mistralai", "mistral_ai"),
    "github-copilot": ("github", "copilot", "github-copilot-enterprise", "github_copilot"),
    "together": ("together_ai", "togetherai"),
    "fireworks": ("fireworks_ai",),
}
_PROVIDERS = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_FAMILIES = (("claude", "anthropic"), ("gpt-", "openai"), ("gemini", "google"), ("o1", "openai"), ("o3", "openai"),
             ("o4", "openai"), ("codex", "openai"), ("deepseek", "deepseek"), ("kimi", "moonshot"), ("glm", "zai"),
             ("qwen", "alibaba"), ("grok", "xai"), ("minimax", "minimax"))  # fmt: skip
_BEDROCK_MODEL = re.compile(r"(?:[a-z-]{2,6}\.)?(?:amazon|meta|mistral|cohere|deepseek|openai|qwen|moonshotai)\.[a-z]")
CLOUDS = ("bedrock", "vertex", "azure")
_METERED_ONLY = frozenset((*CLOUDS, "openrouter"))
_HOSTS = frozenset(("openrouter", "deepseek", "groq", "together", "fireworks", "cerebras", "ollama", "lmstudio", "oss"))
_STANDARD = frozenset(("standard", "default", "auto", "normal", "global", "not_available"))

UNKNOWN = "unknown"
# A client names these when it knows no better, so a view that names any other biller knows more.
ASSUMED = frozenset(("anthropic", "openai", "google", UNKNOWN, ""))


def provider(name: str) -> str:
    """An unlisted name is kept, so that an admin can price it."""
    lowered = name.lower()
    return _PROVIDERS.get(lowered, lowered) or UNKNOWN


def provider_of_model(model: str) -> str:
    """The biller that a model's spelling implies, for clients that name none."""
    lowered = model.lower()
    if lowered.startswith("arn:aws") or "anthropic.claude" in lowered or _BEDROCK_MODEL.match(lowered):
        return "bedrock"
    if lowered.startswith("claude") and "@" in lowered:
        return "vertex"
    if "/" in lowered:  # OpenRouter spells models so, but so do other gateways.
        return UNKNOWN
    return next((name for prefix, name in _FAMILIES if lowered.startswith(prefix)), UNKNOWN)


def split_route(model: str) -> tuple[str, str]:
    """The provider and the model in LiteLLM's form, provider/model. The provider is empty for any other name."""
    route, slash, name = model.partition("/")
    named = provider(route)
    if not slash or not (named in _SPELLINGS or named in _HOSTS):
        return "", model
    return named, name.removeprefix("converse/").removeprefix("invoke/").removeprefix("responses/")


def modifier(value: str | None) -> str:
    """A tier, speed or geo. Clients have several words for the standard one, which is spelt as nothing."""
    lowered = (value or "").lower()
    return "" if lowered in _STANDARD else lowered


def sign_in(biller: str) -> Billing:
    """Clouds and resellers have no plan sign-in, so a request that one of them bills is metered."""
    return Billing.METERED if biller in _METERED_ONLY else Billing.UNKNOWN


def provider_of_endpoint(name: str, model: str) -> str:
    """For a name that the user made up: a proxy is taken to pass on the bill of the model's maker."""
    named = provider(name)
    if named in _SPELLINGS or named in _HOSTS:
        return named
    if "azure" in named:
        return "azure"
    maker = provider_of_model(model)
    return named if maker == UNKNOWN else maker
