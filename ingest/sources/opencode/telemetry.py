"""OpenCode's spans. Each call's parent span repeats its counts, and its gen_ai.usage.* leave the cache out."""

from ingest.otlp.records import Record
from ingest.otlp.rows import UNKNOWN_MODEL, Reader, SpanRow, attribute
from ingest.records import Channel, Counted, Observation
from ingest.sources import keys, providers
from ingest.sources.applications.vercel import CALLS, METADATA, from_metadata, without_interface
from ingest.sources.opencode.identity import AGENT, join
from ingest.sources.values import Count, Id, Model, Word


class Call(SpanRow, tag="opencode.span"):
    required_counts = ("ai.usage.inputTokens", "ai.usage.outputTokens")

    session: Id = attribute("session.id")
    parent: Id = attribute("ai.request.headers.x-parent-session-id")
    version: Word = attribute("service.version")
    system: Word = attribute("gen_ai.system")
    asked_model: Model = attribute("gen_ai.request.model")
    served_model: Model = attribute("gen_ai.response.model")
    response_id: Id = attribute("gen_ai.response.id")
    prompt: Count | None = attribute("ai.usage.inputTokens", None)  # With cache reads and writes.
    uncached: Count | None = attribute("ai.usage.inputTokenDetails.noCacheTokens", None)
    cache_read: Count = attribute("ai.usage.inputTokenDetails.cacheReadTokens", 0)
    cache_writes: Count = attribute("ai.usage.inputTokenDetails.cacheWriteTokens", 0)
    output: Count = attribute("ai.usage.outputTokens", 0)  # With reasoning.
    long_writes: Count = attribute(f"{METADATA}.ephemeral_1h_input_tokens", 0)
    tier: Word = attribute(f"{METADATA}.service_tier")
    speed: Word = attribute(f"{METADATA}.speed")
    geo: Word = attribute(f"{METADATA}.inference_geo")

    @staticmethod
    def holds_usage(record: Record) -> bool:
        refused = (
            "otel.failed" in record and "gen_ai.response.id" not in record and "ai.usage.inputTokens" not in record
        )
        return record["otel.name"] in CALLS and not refused

    def client_version(self) -> str:
        return self.version

    def usage(self) -> Observation:
        cached = self.cache_read + self.cache_writes
        uncached = max((self.prompt or 0) - cached, 0) if self.uncached is None else self.uncached
        long_writes = min(self.long_writes, self.cache_writes)
        counts = uncached, self.cache_read, self.cache_writes, self.output
        return Observation(
            keys=(
                keys.response_of_any_server(self.response_id, uncached + cached, self.output)
                if self.response_id
                else keys.in_session(AGENT, self.session, self.own_id),
            ),
            joins=(join(self.session, *counts), keys.in_hour(AGENT, self.at, *counts)),
            channel=Channel.OTLP_SPAN,
            agent=AGENT,
            occurred_at=self.at,
            provider=providers.provider(without_interface(self.system)),
            model=self.served_model or self.asked_model or UNKNOWN_MODEL,
            input=uncached,
            cache_read=self.cache_read,
            cache_write=self.cache_writes - long_writes,
            cache_write_long=long_writes,
            output=self.output,
            counted=Counted.PROVIDER if uncached or cached or self.output else Counted.MISSING,
            session=self.parent or self.session,
            branch=self.branch,
            subagent=self.session if self.parent else "",
            tier=providers.modifier(self.tier),
            speed=providers.modifier(self.speed),
            geo=providers.modifier(self.geo),
            duration_ms=self.duration_ms,
        )


READER = Reader(
    agent=AGENT,
    rows=(Call,),
    owns_spans=lambda scope, service: "opencode" in (scope, service),
    embedded={METADATA: from_metadata},
)
