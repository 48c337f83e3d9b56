"""Reads the objects that LiteLLM's callback and its spans have in common, as attributes for the allow-list."""

import re

from msgspec import Struct, field

from ingest.otlp.embedded import present
from ingest.otlp.records import Record
from ingest.sources.applications.hosts import host_of
from ingest.sources.applications.spellings import CACHE_READ, CACHE_WRITE, LONG_WRITE

REQUEST_ID = "litellm.provider.request_id"
CLAUDE_CODE_SESSION = "litellm.claude_code.session_id"
# Claude Code sends its device and session as the end user: as JSON, or in older releases joined by underscores.
_CLAUDE_CODE_USER = re.compile(r'(?:\{"device_id".*"session_id": ?"|user_\w+_account_[\w-]*_session_)([0-9a-f-]{36})')

Number = int | float | None  # The allow-list decides whether it is a count.


class _Lifetimes(Struct):
    ephemeral_1h_input_tokens: Number = None


class _Details(Struct):
    cached_tokens: Number = None
    cache_creation_tokens: Number = None
    cache_write_tokens: Number = None
    cache_creation_token_details: _Lifetimes | None = None
    web_search_requests: Number = None
    audio_tokens: Number = None
    image_tokens: Number = None
    video_tokens: Number = None


class _Tools(Struct):
    web_search_requests: Number = None


class Usage(Struct):
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    cache_read_input_tokens: Number = None
    cache_creation_input_tokens: Number = None
    server_tool_use: _Tools | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None

    def attributes(self) -> Record:
        prompt, reply = self.prompt_tokens_details or _Details(), self.completion_tokens_details or _Details()
        lifetimes, tools = prompt.cache_creation_token_details, self.server_tool_use
        # A provider that gives details of the prompt and no cache count had no cache hit.
        no_hit = 0 if self.prompt_tokens_details else self.cache_read_input_tokens
        media = any(side.audio_tokens or side.image_tokens or side.video_tokens for side in (prompt, reply))
        return present(
            {
                CACHE_READ: prompt.cached_tokens or self.cache_read_input_tokens or no_hit,
                CACHE_WRITE: prompt.cache_creation_tokens
                or prompt.cache_write_tokens
                or self.cache_creation_input_tokens,
                LONG_WRITE: lifetimes and lifetimes.ephemeral_1h_input_tokens,
                "litellm.web_search_requests": (tools and tools.web_search_requests) or prompt.web_search_requests,
                "gen_ai.response.service_tier": self.service_tier,
                "litellm.speed": self.speed,
                "litellm.inference_geo": self.inference_geo,
                "otel.media": media or None,
            }
        )


class _Headers(Struct):
    anthropic: str | None = field(name="llm_provider-request-id", default=None)
    openai: str | None = field(name="llm_provider-x-request-id", default=None)


class HiddenParams(Struct):
    api_base: str | None = None
    cache_key: str | None = None  # Set only on a reply from LiteLLM's own cache.
    response_cost: Number = None
    additional_headers: _Headers | None = None

    def attributes(self) -> Record:
        headers = self.additional_headers or _Headers()
        return present(
            {
                "litellm.provider.host": host_of(self.api_base or ""),
                "litellm.cache_hit": bool(self.cache_key) or None,
                "litellm.cost.total": self.response_cost,
                REQUEST_ID: headers.anthropic or headers.openai,
            }
        )


def claude_code_session(end_user: str) -> Record:
    found = _CLAUDE_CODE_USER.match(end_user[:1000])
    return {CLAUDE_CODE_SESSION: found[1]} if found else {}
