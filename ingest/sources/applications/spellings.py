"""The attribute names under which instrumentations report the same value. The first name that is present is used."""

from ingest.sources.applications.vercel import METADATA

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
MODEL = "gen_ai.response.model"
RESPONSE_ID = "gen_ai.response.id"
INPUT = "gen_ai.usage.input_tokens"
OUTPUT = "gen_ai.usage.output_tokens"
CACHE_READ = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE = "gen_ai.usage.cache_write.input_tokens"
LONG_WRITE = "anthropic.usage.cache_creation.ephemeral_1h_input_tokens"

SPELLINGS = {
    OPERATION: ("ai.operationId", "openinference.span.kind", "llm.request.type", "traceloop.span.kind"),
    PROVIDER: ("gen_ai.system", "llm.provider", "llm.system", "ai.model.provider"),
    MODEL: ("llm.model_name", "embedding.model_name", "ai.response.model", "gen_ai.request.model", "ai.model.id"),
    RESPONSE_ID: ("ai.response.id",),
    "gen_ai.response.service_tier": (
        "anthropic.response.service_tier",
        "openai.response.service_tier",
        "gen_ai.openai.response.service_tier",
        f"{METADATA}.service_tier",
    ),
    "pydantic_ai.root_conversation_id": ("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id"),
    INPUT: (
        "llm.token_count.prompt",
        "gen_ai.usage.prompt_tokens",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
        "ai.usage.tokens",
    ),
    OUTPUT: (
        "llm.token_count.completion",
        "gen_ai.usage.completion_tokens",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ),
    "gen_ai.usage.total_tokens": ("llm.token_count.total", "llm.usage.total_tokens"),
    CACHE_READ: (
        "llm.token_count.prompt_details.cache_read",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.cache_read_tokens",
        "gen_ai.usage.cached_input_tokens",
        "gen_ai.usage.cached_tokens",
        "gen_ai.usage.input_tokens.cached",
        "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.details.cache_read_input_tokens",
        "gen_ai.usage.details.cached_tokens",
        "gen_ai.usage.details.cached_content_tokens",
        "gen_ai.usage.details.prompt_cache_hit_tokens",
        "ai.usage.inputTokenDetails.cacheReadTokens",
        "ai.usage.cachedInputTokens",
    ),
    CACHE_WRITE: (
        "gen_ai.usage.cache_creation.input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.cache_write_tokens",
        "gen_ai.usage.input_tokens.cache_write",
        "gen_ai.usage.details.cache_write_tokens",
        "gen_ai.usage.details.cache_creation_input_tokens",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    LONG_WRITE: ("gen_ai.usage.details.ephemeral_1h_input_tokens", f"{METADATA}.ephemeral_1h_input_tokens"),
    "operation.cost": (f"{METADATA}.cost",),
}

# Audio and image tokens are part of the input and output counts, but providers charge other rates for them.
MEDIA_COUNTS = frozenset(
    (
        *(f"gen_ai.usage.{kind}.{side}_tokens" for kind in ("audio", "image") for side in ("input", "output")),
        *(
            f"gen_ai.usage.details.{name}_tokens"
            for name in ("audio", "input_audio", "output_audio", "audio_prompt", "image_prompt", "image_candidates")
        ),
        "llm.token_count.prompt_details.audio",
        "llm.token_count.completion_details.audio",
    )
)
