"""The provider and region that a host name shows. An SDK names its own maker for any server with the same protocol."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

_DOMAINS = {
    "openai.azure.com": "azure",
    "cognitiveservices.azure.com": "azure",
    "services.ai.azure.com": "azure",
    "generativelanguage.googleapis.com": "google",
    "openrouter.ai": "openrouter",
    "ai-gateway.vercel.sh": "vercel",
    "deepseek.com": "deepseek",
    "moonshot.ai": "moonshot",
    "z.ai": "zai",
    "x.ai": "xai",
    "mistral.ai": "mistral",
    "groq.com": "groq",
    "together.xyz": "together",
    "fireworks.ai": "fireworks",
    "cerebras.ai": "cerebras",
    "githubcopilot.com": "github-copilot",
    "ghe.com": "github-copilot",
}
_OPENAI_REGIONS = {"us.api.openai.com": "us", "eu.api.openai.com": "eu"}
_BEDROCK = re.compile(r"(?:[\w-]+\.)?bedrock[\w-]*\.([a-z0-9-]+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)")
_VERTEX = re.compile(r"(?:([a-z0-9-]+)-)?aiplatform(?:\.([a-z0-9-]+)\.rep)?\.googleapis\.com")


class Endpoint(NamedTuple):
    """A field is empty where the host does not show it, as for a gateway."""

    provider: str
    geo: str


@lru_cache(maxsize=256)
def endpoint_at(host: str) -> Endpoint:
    name = host.lower().partition(":")[0]
    if found := _BEDROCK.fullmatch(name):
        return Endpoint("bedrock", found[1])
    if found := _VERTEX.fullmatch(name):
        return Endpoint("vertex", found[1] or found[2] or "global")
    provider = next((provider for domain, provider in _DOMAINS.items() if f".{name}".endswith(f".{domain}")), "")
    return Endpoint(provider, _OPENAI_REGIONS.get(name, ""))


def host_of(url: str) -> str:
    """Only the host, because the rest of a URL can hold a credential."""
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
