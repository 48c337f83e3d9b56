"""Gemini CLI's OTLP. Only `api_response` is read: the other forms of a call lack its cache count and its thoughts."""

from ingest.otlp.records import Record
from ingest.otlp.rows import UNKNOWN_MODEL, LogRow, Reader, attribute
from ingest.records import Billing, Channel, Counted, Observation
from ingest.sources import keys
from ingest.sources.gemini_cli.identity import AGENT, join
from ingest.sources.values import Count, Id, Model, Word

SIGN_INS = {"gemini-api-key": Billing.METERED, "vertex-ai": Billing.METERED, "oauth-personal": Billing.SUBSCRIPTION}
PURPOSES = {"utility_router": "router", "utility_compressor": "compaction"}


class ApiResponse(LogRow, tag="gemini-cli.event"):
    required_counts = ("input_token_count", "output_token_count")

    session: Id = attribute("session.id")
    model: Model = UNKNOWN_MODEL
    input_token_count: Count = 0  # With cache reads.
    cached_content_token_count: Count = 0
    output_token_count: Count = 0  # Without thoughts.
    thoughts_token_count: Count = 0
    tool_token_count: Count = 0  # A tool's prompt, outside input.
    prompt_id: Id = ""
    role: Word = ""
    auth_type: Word = ""

    @staticmethod
    def holds_usage(record: Record) -> bool:
        return record.get("event.name") == "gemini_cli.api_response"

    @property
    def subagent(self) -> str:
        """A sub-agent's events carry its parent's session, and its own id before the # of `prompt_id`."""
        chat, mark, _ = self.prompt_id.partition("#")
        return chat if mark and chat != self.session else ""

    def usage(self) -> Observation:
        prompt, cached = self.input_token_count, self.cached_content_token_count
        output = self.output_token_count + self.thoughts_token_count
        counts = prompt, cached, self.output_token_count, self.thoughts_token_count
        by_counts = join(self.subagent or self.session, *counts)
        # A stream that was cut short reports its prompt and no output.
        counted = Counted.PROVIDER if output else Counted.PARTIAL if prompt else Counted.MISSING
        return Observation(
            keys=(f"{by_counts}:{self.at.timestamp():.3f}",),
            joins=(by_counts, keys.in_hour(AGENT, self.at, *counts)),
            channel=Channel.OTLP_LOG,
            agent=AGENT,
            occurred_at=self.at,
            provider="vertex" if self.auth_type == "vertex-ai" else "google",
            model=self.model,
            input=max(prompt - cached, 0) + self.tool_token_count,
            cache_read=cached,
            output=output,
            counted=counted,
            session=self.session,
            evidence=SIGN_INS.get(self.auth_type, Billing.UNKNOWN),
            branch=self.branch,
            subagent=self.subagent,
            purpose=PURPOSES.get(self.role, ""),
            duration_ms=self.duration_ms,
        )


READER = Reader(
    agent=AGENT,
    rows=(ApiResponse,),
    owns_spans=lambda scope, service: "gemini-cli" in (scope, service),
    consults=("event.name",),
)
