"""Claude Code's OTLP. Events and spans share keys, and the token metric is a running total of the same calls."""

from datetime import UTC, datetime

from ingest.otlp.records import Record, Signal
from ingest.otlp.rows import UNKNOWN_MODEL, Hex, LogRow, Nanoseconds, Reader, Row, SpanRow, attribute
from ingest.records import Billing, Channel, Counted, Observation, SessionTotal
from ingest.sources import keys, providers
from ingest.sources.claude_code.identity import AGENT, join
from ingest.sources.values import Count, Id, Model, Total, Usd, Word, client_figure, fitting

PURPOSES = {"compact": "compaction", "web_search_tool": "web_search", "generate_session_title": "title"}
# Where each type of the token metric goes among a total's five counts and its searches.
COUNT_PLACES = {"input": 0, "cacheRead": 1, "cacheCreation": 2, "output": 4}
COUNTS = ("input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens")
OWN_API = ("", "firstParty", "customEndpoint")


class ApiRequest(LogRow, tag="claude-code.event"):
    required_counts = ("input_tokens", "output_tokens")

    session: Id = attribute("session.id")
    version: Word = attribute("service.version")
    route: Word = attribute("anthropic.provider")
    plan: Word = attribute("anthropic.plan")
    sequence: Word = attribute("event.sequence")
    request_id: Id = ""
    request_status: Word = ""
    model: Model = UNKNOWN_MODEL
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_creation_tokens: Count = 0
    cache_creation_1h_tokens: Count = 0
    cost_usd: Usd | None = None
    speed: Word = ""
    query_source: Word = ""
    agent_id: Id = ""

    @staticmethod
    def holds_usage(record: Record) -> bool:
        return record.get("event.name") in ("api_request", "claude_code.api_request")

    def client_version(self) -> str:
        return self.version

    def usage(self) -> Observation:
        writes = max(self.cache_creation_tokens, self.cache_creation_1h_tokens)
        by_counts = join(self.session, self.input_tokens, self.cache_read_tokens, writes)
        # The sequence restarts in each process, so it needs the time beside it.
        own_key = f"{by_counts}:{self.at.timestamp():.3f}:{self.sequence}"
        return Observation(
            keys=(keys.request(self.request_id) if self.request_id else own_key,),
            joins=(by_counts,),
            channel=Channel.OTLP_LOG,
            agent=AGENT,
            occurred_at=self.at,
            provider=_provider(self.route, self.model),
            model=self.model,
            input=self.input_tokens,
            cache_read=self.cache_read_tokens,
            cache_write=writes - self.cache_creation_1h_tokens,
            cache_write_long=self.cache_creation_1h_tokens,
            output=self.output_tokens,
            counted=Counted.PARTIAL if self.request_status == "failed" else Counted.PROVIDER,
            session=self.session,
            evidence=_evidence(self.route, self.plan),
            branch=self.branch,
            subagent=self.agent_id,
            purpose=PURPOSES.get(self.query_source, ""),
            speed=providers.modifier(self.speed),
            duration_ms=self.duration_ms,
            client_usd=client_figure(self.cost_usd),
        )


class LlmRequest(SpanRow, tag="claude-code.span"):
    required_counts = ("input_tokens", "output_tokens")

    session: Id = attribute("session.id")
    version: Word = attribute("service.version")
    route: Word = attribute("anthropic.provider")
    plan: Word = attribute("anthropic.plan")
    response_id: Id = attribute("gen_ai.response.id")
    served_model: Model = attribute("gen_ai.response.model")
    request_id: Id = ""
    success: bool = True
    model: Model = UNKNOWN_MODEL
    input_tokens: Count = 0  # Without cache, unlike the same span's gen_ai.usage.input_tokens.
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_creation_tokens: Count = 0
    cache_ttl: Word = ""
    cost_usd: Usd | None = None
    speed: Word = ""
    query_source_safe: Word = ""
    agent_id: Id = ""

    @staticmethod
    def holds_usage(record: Record) -> bool:
        if record["otel.name"] != "claude_code.llm_request":
            return False
        if any(record.get(name, "0") != "0" for name in COUNTS):
            return True
        return "input_tokens" not in record and record.get("success", "").lower() == "true"

    def client_version(self) -> str:
        return self.version

    def usage(self) -> Observation:
        writes, model = self.cache_creation_tokens, self.served_model or self.model
        long_writes = writes if self.cache_ttl == "1h" else 0
        if self.failed or not self.success:
            counted = Counted.PARTIAL
        else:  # One label stands for writes that may be of both lifetimes, so the split is only the client's word.
            counted = Counted.CLIENT if long_writes else Counted.PROVIDER
        if not self.request_id:  # A relay that sends no request id may give every reply the same message id.
            own: tuple[str, ...] = (keys.in_session(AGENT, self.session, self.own_id),)
        else:
            own = (keys.request(self.request_id), *([keys.response(self.response_id)] if self.response_id else []))
        return Observation(
            keys=own,
            joins=(join(self.session, self.input_tokens, self.cache_read_tokens, writes),),
            channel=Channel.OTLP_SPAN,
            agent=AGENT,
            occurred_at=self.at,
            provider=_provider(self.route, model),
            model=model,
            input=self.input_tokens,
            cache_read=self.cache_read_tokens,
            cache_write=writes - long_writes,
            cache_write_long=long_writes,
            output=self.output_tokens,
            counted=counted,
            session=self.session,
            evidence=_evidence(self.route, self.plan),
            branch=self.branch,
            subagent=self.agent_id,
            purpose=PURPOSES.get(self.query_source_safe, ""),
            speed=providers.modifier(self.speed),
            duration_ms=self.duration_ms,
            client_usd=client_figure(self.cost_usd),
        )


class TokenPoint(Row, tag="claude-code.point"):
    signal = Signal.METRICS

    session: Id = attribute("session.id")
    version: Word = attribute("service.version")
    route: Word = attribute("anthropic.provider")
    plan: Word = attribute("anthropic.plan")
    series: Hex = attribute("otel.series")
    start_ns: Nanoseconds = attribute("otel.start", 0)
    cumulative: bool = attribute("otel.cumulative", False)
    tokens: Total = attribute("otel.value", 0)
    model: Model = UNKNOWN_MODEL
    type: Word = ""

    @staticmethod
    def holds_usage(record: Record) -> bool:
        # Without its session a point cannot be set against the requests, and would count them again.
        session = fitting(record.get("session.id", ""), Id)
        return bool(session) and record.get("type") in COUNT_PLACES and record["otel.value"] not in ("0", "0.0")

    @property
    def began_at(self) -> datetime:
        return datetime.fromtimestamp(self.start_ns / 1e9, UTC) if 0 < self.start_ns < self.time_ns else self.at

    def client_version(self) -> str:
        return self.version

    def usage(self) -> SessionTotal:
        # A cumulative series restarts with each process, and its start tells the runs apart.
        interval = f"{self.start_ns}" if self.cumulative else f"{self.start_ns}-{self.time_ns}"
        counts = tuple(self.tokens if place == COUNT_PLACES[self.type] else 0 for place in range(6))
        return SessionTotal(
            agent=AGENT,
            session=self.session,
            key=f"metric:{self.series}:{interval}",
            channel=Channel.OTLP_METRIC,
            occurred_at=self.at,
            provider=_provider(self.route, self.model),
            by_model=((self.model, counts),),
            evidence=_evidence(self.route, self.plan),
        )


def _provider(route: str, model: str) -> str:
    """Any route but a cloud, such as a gateway, passes on the bill of the model's maker."""
    named = providers.provider(route)
    return named if named in providers.CLOUDS else providers.provider_of_model(model)


def _evidence(route: str, plan: str) -> Billing:
    """No plan proves nothing, as a token sign-in shows none. An enterprise plan's tokens may be metered."""
    if route not in OWN_API:
        return Billing.METERED
    return Billing.SUBSCRIPTION if plan and "enterprise" not in plan.lower() else Billing.UNKNOWN


READER = Reader(
    agent=AGENT,
    rows=(ApiRequest, LlmRequest, TokenPoint),
    owns_spans=lambda scope, service: scope.startswith("com.anthropic.claude_code") or service == "claude-code",
    consults=("event.name",),
)
