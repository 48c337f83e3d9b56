"""Codex's OTLP events. Its spans and metrics repeat them without naming a thread, so they are not read."""

from ingest.otlp.records import Record
from ingest.otlp.rows import UNKNOWN_MODEL, LogRow, Reader, attribute
from ingest.records import Billing, Channel, Observation
from ingest.sources import providers
from ingest.sources.codex.identity import AGENT, join, tier
from ingest.sources.values import Count, Id, Model, Word

SIGN_INS = {"apikey": Billing.METERED, "chatgpt": Billing.SUBSCRIPTION}


class ResponseCompleted(LogRow, tag="codex.event"):
    required_counts = ("input_token_count", "output_token_count")

    thread: Id = attribute("conversation.id")
    version: Word = attribute("app.version")
    model: Model = UNKNOWN_MODEL
    input_token_count: Count = 0  # With cache reads and writes.
    cached_token_count: Count = 0
    cache_write_token_count: Count = 0
    output_token_count: Count = 0  # With reasoning.
    reasoning_token_count: Count = 0
    service_tier: Word = ""
    auth_mode: Word = ""
    ttft_ms: Word = ""

    @staticmethod
    def holds_usage(record: Record) -> bool:
        # Over SSE each call has a second such event, without counts.
        return record.get("event.name") == "codex.sse_event" and (
            "input_token_count" in record or "output_token_count" in record
        )

    def client_version(self) -> str:
        return self.version

    def usage(self) -> Observation:
        read, written, output = self.cached_token_count, self.cache_write_token_count, self.output_token_count
        by_counts = join(self.thread, self.input_token_count, read, output, self.reasoning_token_count)
        # The sign-in is OpenAI's, and is reported even while another maker's model is called.
        is_openais = providers.provider_of_model(self.model) in ("openai", providers.UNKNOWN)
        return Observation(
            keys=(f"{by_counts}:{self.at.timestamp():.3f}",),
            joins=(by_counts,),
            channel=Channel.OTLP_LOG,
            agent=AGENT,
            occurred_at=self.at,
            provider="openai",
            model=self.model,
            input=max(self.input_token_count - read - written, 0),
            cache_read=read,
            cache_write=written,
            output=output,
            session=self.thread,
            evidence=SIGN_INS.get(self.auth_mode.lower(), Billing.UNKNOWN) if is_openais else Billing.UNKNOWN,
            branch=self.branch,
            purpose="" if output or self.ttft_ms or self.count_is_absent else "warm_up",
            tier=tier(self.service_tier),
        )


READER = Reader(
    agent=AGENT,
    rows=(ResponseCompleted,),
    # Each front end names the service differently, and gives its spans' scope the same name.
    owns_spans=lambda scope, service: scope.lower().startswith("codex") and scope in (service, "codex"),
    consults=("event.name",),
)
