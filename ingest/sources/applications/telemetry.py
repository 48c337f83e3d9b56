"""Spans of model calls from instrumented SDKs and agent frameworks.

One call can have three spans, as parent and child or as siblings, in any number of exports. So each span is judged
alone: a span that sums others is recognised by its operation, and the ledger merges the spans of one call.
"""

from functools import lru_cache

from msgspec import Struct

from ingest.otlp.embedded import pick, present
from ingest.otlp.records import Record
from ingest.otlp.rows import UNKNOWN_MODEL, Reader, SpanRow, attribute
from ingest.records import Channel, Counted, Observation
from ingest.sources import keys, providers
from ingest.sources.applications import frameworks, vercel
from ingest.sources.applications.hosts import endpoint_at, host_of
from ingest.sources.applications.spellings import (
    CACHE_READ,
    CACHE_WRITE,
    INPUT,
    LONG_WRITE,
    MODEL,
    OPERATION,
    OUTPUT,
    PROVIDER,
    RESPONSE_ID,
    SPELLINGS,
)
from ingest.sources.values import Count, Id, Model, Searches, Usd, Word, client_figure

AGENT = "app"
TWIN_GAP_NS = 2 * 10**9  # Two spans of one call end within this time of each other.
JOIN_PERIOD_NS = 120 * 10**9

EMBEDDINGS = frozenset(("embeddings", "embedding", "EMBEDDING", *vercel.EMBEDDINGS))
CALLS = frozenset(("chat", "text_completion", "completion", "generate_content", "LLM", *vercel.CALLS, *EMBEDDINGS))
# An operation that starts with one of these, in any letter case, and is not a call, repeats its children's counts.
SUMS = ("invoke_", "create_agent", "execute_", "agent", "chain", "tool", "workflow", "task", "ai.")
ANTHROPIC_SDK = "com.anthropic.sdk"
OPENLLMETRY_ANTHROPIC = "opentelemetry.instrumentation.anthropic"
# These leave a cache count out when it is zero. From any other, a span without one may hide cache reads in its input.
OMIT_ZERO_CACHE = (
    ANTHROPIC_SDK,
    OPENLLMETRY_ANTHROPIC,
    "opentelemetry.instrumentation.genai.",
    "openinference.instrumentation.openai",
    "openinference.instrumentation.anthropic",
)
FRAMEWORK_NAMES = (frameworks.ADK, "strands-agents")  # They write these where the provider's name belongs.


class Call(SpanRow, tag="app.span"):
    scope: Word = attribute("otel.scope")
    operation: Word = attribute(OPERATION)
    system: Word = attribute(PROVIDER)
    host: Word = attribute("server.address")
    model: Model = attribute(MODEL, UNKNOWN_MODEL)
    tier: Word = attribute("gen_ai.response.service_tier")
    speed: Word = attribute(f"{vercel.METADATA}.speed")
    geo: Word = attribute(f"{vercel.METADATA}.inference_geo")
    response_id: Id = attribute(RESPONSE_ID)
    request_id: Id = attribute("anthropic.request.id")
    session: Id = attribute("pydantic_ai.root_conversation_id")
    streamed: bool = attribute("gen_ai.is_streaming", False)
    prompt: Count | None = attribute(INPUT, None)  # With cache reads and writes.
    output: Count | None = attribute(OUTPUT, None)  # With reasoning, unless that is in `thoughts`.
    thoughts: Count = attribute(frameworks.ADK_THOUGHTS, 0)
    cache_read: Count | None = attribute(CACHE_READ, None)
    cache_writes: Count | None = attribute(CACHE_WRITE, None)
    long_writes: Count = attribute(LONG_WRITE, 0)
    searches: Searches = attribute("metadata.web_search_requests", 0)
    media: bool = attribute("otel.media", False)
    cost_usd: Usd | None = attribute("operation.cost", None)

    @staticmethod
    def holds_usage(record: Record) -> bool:
        operation = record.get(OPERATION, "")
        if operation not in CALLS:
            agents_own_span = not operation and "gen_ai.agent.name" in record and RESPONSE_ID not in record
            is_sum = agents_own_span or operation.lower().startswith(SUMS)
            return not is_sum and MODEL in record and (INPUT in record or OUTPUT in record)
        if INPUT in record or OUTPUT in record:
            return True
        # A call that failed before any reply was not billed. Any other was, though nobody counted it.
        return MODEL in record and ("otel.failed" not in record or RESPONSE_ID in record)

    def usage(self) -> Observation | None:
        if self.scope == frameworks.VERCEL and self.operation in EMBEDDINGS and self.prompt is None:
            return None  # The parent of the span that has the count.
        read, writes, output = self.cache_read or 0, max(self.cache_writes or 0, self.long_writes), self.output or 0
        prompt = self.prompt or 0
        if prompt < read + writes:  # Only an input count that leaves the cache out can be smaller than the cache.
            prompt += read + writes
        if self.response_id:
            own: tuple[str, ...] = (keys.response_of_any_server(self.response_id, prompt, output),)
        else:
            own = (keys.personal("span", self.own_id),)
        joins = self._joins(prompt, output)
        if self.thoughts:
            joins += self._joins(prompt, output + self.thoughts)
        provider, model, geo = _served_by(self.scope, self.system, self.host, self.model)
        return Observation(
            keys=(*own, keys.request(self.request_id)) if self.request_id else own,
            joins=joins,
            channel=Channel.OTLP_SPAN,
            # A framework may wrap a call's span in another with the same counts and no operation, as ADK does.
            instrument=self.scope if self.operation else f"{self.scope} wrapper",
            trust=int(self.scope.startswith(ANTHROPIC_SDK)),
            agent=AGENT,
            occurred_at=self.at,
            provider=provider,
            model=model,
            input=prompt - read - writes,
            cache_read=read,
            cache_write=writes - self.long_writes,
            cache_write_long=self.long_writes,
            output=output + self.thoughts,
            counted=self._counted(),
            session=self.session,
            branch=self.branch,
            tier=self.tier and providers.modifier(self.tier),
            speed=self.speed and providers.modifier(self.speed),
            geo=geo or (self.geo and providers.modifier(self.geo)),
            web_searches=self.searches,
            duration_ms=self.duration_ms,
            client_usd=client_figure(self.cost_usd),
            no_plan_sign_in=provider != "github-copilot",
            media=self.media,
        )

    @property
    def lacks_a_count(self) -> bool:
        return self.prompt is None or (self.output is None and self.operation not in EMBEDDINGS)

    def _joins(self, prompt: int, output: int) -> tuple[str, ...]:
        """Finds another span of this call that has no response id. The time keeps equal calls in a long trace apart."""
        first, last = (self.time_ns - TWIN_GAP_NS) // JOIN_PERIOD_NS, (self.time_ns + TWIN_GAP_NS) // JOIN_PERIOD_NS
        call = f"{keys.PERSONAL}{self.trace}:{prompt}:{output}"
        return (f"{call}:{first}",) if first == last else (f"{call}:{first}", f"{call}:{last}")

    def _counted(self) -> Counted:
        if not (self.prompt or self.output or self.cache_read or self.cache_writes):
            return Counted.MISSING
        if self.operation in EMBEDDINGS:
            return Counted.PROVIDER
        if self.cache_read is None and self.cache_writes is None and not self.scope.startswith(OMIT_ZERO_CACHE):
            return Counted.NO_CACHE_SPLIT
        if self.failed:
            return Counted.PARTIAL
        # On a stream, OpenLLMetry adds the opening event's output count to the final one.
        return Counted.CLIENT if self.streamed and self.scope == OPENLLMETRY_ANTHROPIC else Counted.PROVIDER


@lru_cache(maxsize=1024)
def _served_by(scope: str, system: str, host: str, model: str) -> tuple[str, str, str]:
    """The provider who bills, that provider's name for the model, and the region."""
    named = providers.provider(vercel.without_interface(system)) if system not in ("", *FRAMEWORK_NAMES) else ""
    if scope in (frameworks.ADK, frameworks.STRANDS):
        # They reach other providers through LiteLLM's names, and ADK 1 says `gemini` whatever the model is.
        routed, model = providers.split_route(model)
        named = routed or ("" if named == "google" else named)
    elif named == "gateway":  # The AI SDK's name for Vercel's AI Gateway.
        named = "vercel"
    endpoint = endpoint_at(host)
    return endpoint.provider or named or providers.provider_of_model(model), model, endpoint.geo


class _Reply(Struct):
    id: str | None = None


class _ToolUse(Struct):
    web_search_requests: int | None = None


class _Metadata(Struct):
    server_tool_use: _ToolUse | None = None


# The reply is the model's own text in some instrumentations, so an `id` in it must look like a provider's.
ISSUED_PREFIXES = ("chatcmpl-", "cmpl-", "resp_", "msg_", "gen-")


def _response_id(reply: str) -> Record:
    found = pick(reply, _Reply).id
    return {RESPONSE_ID: found} if found and found.startswith(ISSUED_PREFIXES) else {}


def _searches(metadata: str) -> Record:
    used = pick(metadata, _Metadata).server_tool_use
    return present({"metadata.web_search_requests": used and used.web_search_requests})


READER = Reader(
    agent=AGENT,
    rows=(Call,),
    owns_spans=lambda scope, service: True,
    consults=frameworks.CONSULTS,
    spellings=SPELLINGS | {"metadata.web_search_requests": (f"{vercel.METADATA}.web_search_requests",)},
    embedded={
        "output.value": _response_id,
        "metadata": _searches,
        "gen_ai.openai.api_base": lambda url: {"server.address": host_of(url)},
        vercel.METADATA: vercel.from_metadata,
        frameworks.ADK_REPLY: frameworks.from_adk_reply,
    },
    adapt=frameworks.adapt,
)
