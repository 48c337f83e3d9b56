"""The Vercel AI SDK's spans, which applications and OpenCode send."""

from msgspec import Struct, field

from ingest.otlp.embedded import pick, present
from ingest.otlp.records import Record

METADATA = "ai.response.providerMetadata"
# The SDK's other spans, such as ai.generateText, repeat the sum of these.
CALLS = (
    "ai.streamText.doStream",
    "ai.generateText.doGenerate",
    "ai.streamObject.doStream",
    "ai.generateObject.doGenerate",
)
EMBEDDINGS = ("ai.embed.doEmbed", "ai.embedMany.doEmbed")
# The SDK appends the interface that was called to the provider's name, as in anthropic.messages.
INTERFACES = ("chat", "responses", "messages", "completion", "generative-ai", "embedding", "embeddings")


def without_interface(provider: str) -> str:
    name, _, interface = provider.rpartition(".")
    return name if name and interface in INTERFACES else provider


class _Lifetimes(Struct):
    ephemeral_1h_input_tokens: int | None = None


class _Tools(Struct):
    web_search_requests: int | None = None


class _Usage(Struct):
    input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _Lifetimes | None = None
    server_tool_use: _Tools | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None


class _Anthropic(Struct):
    usage: _Usage = field(default_factory=_Usage)


class _OpenAi(Struct, rename="camel"):
    service_tier: str | None = None


class _Gateway(Struct):
    cost: str | float | None = None


class _Metadata(Struct):
    anthropic: _Anthropic = field(default_factory=_Anthropic)
    openai: _OpenAi = field(default_factory=_OpenAi)
    gateway: _Gateway = field(default_factory=_Gateway)


def from_metadata(text: str) -> Record:
    """The values in the provider's own metadata that change the price."""
    metadata = pick(text, _Metadata)
    usage = metadata.anthropic.usage
    found = {
        "input_tokens": usage.input_tokens,
        "cache_read_input_tokens": usage.cache_read_input_tokens,
        "cache_creation_input_tokens": usage.cache_creation_input_tokens,
        "ephemeral_1h_input_tokens": usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens,
        "web_search_requests": usage.server_tool_use and usage.server_tool_use.web_search_requests,
        "service_tier": usage.service_tier or metadata.openai.service_tier,
        "speed": usage.speed,
        "inference_geo": usage.inference_geo,
        "cost": metadata.gateway.cost,
    }
    return present({f"{METADATA}.{name}": value for name, value in found.items()})
