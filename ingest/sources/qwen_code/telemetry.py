"""Qwen Code's OTLP. Only `api_response` events are read, because its spans and metrics repeat them."""

from ingest.otlp.records import Record
from ingest.otlp.rows import UNKNOWN_MODEL, LogRow, Reader, attribute
from ingest.records import Channel, Observation
from ingest.sources import keys
from ingest.sources.qwen_code.identity import AGENT, billing_of, counted_of, key, output_of, provider_of
from ingest.sources.values import Count, Id, Model, Total, Word


class ApiResponse(LogRow, tag="qwen-code.event"):
    required_counts = ("input_token_count", "output_token_count")

    session: Id = attribute("session.id")
    version: Word = attribute("service.version")
    response_id: Id = ""
    model: Model = UNKNOWN_MODEL
    input_token_count: Count = 0  # With cache reads and writes.
    cached_content_token_count: Count = 0
    output_token_count: Count = 0
    thoughts_token_count: Count = 0
    total_token_count: Total = 0
    auth_type: Word = ""

    @staticmethod
    def holds_usage(record: Record) -> bool:
        return record.get("event.name") == "qwen-code.api_response"

    def client_version(self) -> str:
        return self.version

    def usage(self) -> Observation:
        prompt, cached = self.input_token_count, self.cached_content_token_count
        output = output_of(prompt, self.output_token_count, self.thoughts_token_count, self.total_token_count)
        own_key = keys.in_session(AGENT, self.session, f"{self.at.timestamp():.3f}", prompt, output)
        return Observation(
            keys=(key(self.response_id, prompt, output) if self.response_id else own_key,),
            channel=Channel.OTLP_LOG,
            agent=AGENT,
            occurred_at=self.at,
            provider=provider_of(self.auth_type, self.model),
            model=self.model,
            input=max(prompt - cached, 0),
            cache_read=cached,
            output=output,
            counted=counted_of(self.auth_type, self.model),
            session=self.session,
            evidence=billing_of(self.auth_type),
            branch=self.branch,
            duration_ms=self.duration_ms,
        )


READER = Reader(
    agent=AGENT,
    rows=(ApiResponse,),
    owns_spans=lambda scope, service: AGENT in (scope, service),
    consults=("event.name",),
)
