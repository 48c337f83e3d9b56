"""Copilot CLI's `chat` spans. Its `invoke_agent` spans repeat their children under the same names."""

from ingest.otlp.records import Record
from ingest.otlp.rows import UNKNOWN_MODEL, Reader, SpanRow, attribute
from ingest.records import Channel, Counted, Observation
from ingest.sources import keys, providers
from ingest.sources.applications.hosts import endpoint_at
from ingest.sources.copilot_cli.identity import AGENT, join
from ingest.sources.values import Count, Id, Model, Word

GITHUB = "github-copilot"
# What earlier releases call the cache counts.
SPELLINGS = {
    "gen_ai.usage.cache_read.input_tokens": ("gen_ai.usage.cache_read_input_tokens",),
    "gen_ai.usage.cache_write.input_tokens": (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
    ),
}


class Chat(SpanRow, tag="copilot-cli.span"):
    required_counts = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")

    session: Id = attribute("gen_ai.conversation.id")
    version: Word = attribute("service.version")
    system: Word = attribute("gen_ai.provider.name")
    host: Word = attribute("server.address")
    asked_model: Model = attribute("gen_ai.request.model")
    served_model: Model = attribute("gen_ai.response.model")
    response_id: Id = attribute("gen_ai.response.id")
    prompt: Count = attribute("gen_ai.usage.input_tokens", 0)  # With cache reads and writes.
    cache_read: Count = attribute("gen_ai.usage.cache_read.input_tokens", 0)
    cache_write: Count = attribute("gen_ai.usage.cache_write.input_tokens", 0)
    output: Count = attribute("gen_ai.usage.output_tokens", 0)  # With reasoning.

    @staticmethod
    def holds_usage(record: Record) -> bool:
        refused = "otel.failed" in record and not record.keys() & {"gen_ai.response.id", "gen_ai.usage.input_tokens"}
        return record.get("gen_ai.operation.name") == "chat" and not refused

    def client_version(self) -> str:
        return self.version

    def usage(self) -> Observation:
        model = self.served_model or self.asked_model or UNKNOWN_MODEL
        return Observation(
            keys=(
                keys.response_of_any_server(self.response_id, self.prompt, self.output)
                if self.response_id
                else keys.in_session(AGENT, self.session, self.own_id),
            ),
            joins=(join(self.session, self.prompt, self.output),) if self.session else (),
            channel=Channel.OTLP_SPAN,
            agent=AGENT,
            occurred_at=self.at,
            provider=self._provider(model),
            model=model,
            input=max(self.prompt - self.cache_read - self.cache_write, 0),
            cache_read=self.cache_read,
            cache_write=self.cache_write,
            output=self.output,
            counted=Counted.PROVIDER if self.prompt or self.output else Counted.MISSING,
            session=self.session,
            branch=self.branch,
            geo=endpoint_at(self.host).geo,
            duration_ms=self.duration_ms,
        )

    def _provider(self, model: str) -> str:
        """The span says `github` for an own OpenAI key too. Only the host that was called tells them apart."""
        hosted_by = endpoint_at(self.host).provider
        named = hosted_by or providers.provider(self.system)
        elsewhere = named == GITHUB and self.host and hosted_by != GITHUB
        return providers.provider_of_model(model) if elsewhere else named


READER = Reader(
    agent=AGENT,
    rows=(Chat,),
    owns_spans=lambda scope, service: scope == "github.copilot" or service == "github-copilot",
    consults=("gen_ai.operation.name",),
    spellings=SPELLINGS,
)
