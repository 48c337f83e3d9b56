"""LiteLLM's spans, by default and with LITELLM_OTEL_V2. Their gen_ai model attributes may hold only an alias."""

from hashlib import blake2b
from typing import ClassVar

from ingest.otlp.embedded import pick
from ingest.otlp.records import Record
from ingest.otlp.rows import EMAIL, UNKNOWN_MODEL, Reader, SpanRow, attribute, email_address
from ingest.records import Billing, Channel, Counted, Observation
from ingest.sources import keys, providers
from ingest.sources.applications.hosts import endpoint_at
from ingest.sources.applications.spellings import (
    CACHE_READ,
    CACHE_WRITE,
    INPUT,
    LONG_WRITE,
    OUTPUT,
    PROVIDER,
    RESPONSE_ID,
)
from ingest.sources.claude_code import identity as claude_code
from ingest.sources.litellm.usage import CLAUDE_CODE_SESSION, REQUEST_ID, HiddenParams, Usage, claude_code_session
from ingest.sources.values import Count, Id, Model, Searches, Usd, Word, client_figure

AGENT = "litellm"
CALL_ID, CALL_TYPE, MODEL = "litellm.call_id", "litellm.call_type", "litellm.provider.model"
END_USER = "metadata.user_api_key_end_user_id"
# Where the person may be named, the best first. The end user is whatever the caller sent.
PEOPLE = ("metadata.user_api_key_user_email", END_USER, "metadata.user_api_key_user_id")
PLAN_ROUTES = ("chatgpt/", "github_copilot/")  # LiteLLM signs in to these with somebody's plan.
MAX_ID_LENGTH = 512
TRUST = 2  # Only the gateway knows which provider and model answered behind an alias.


class Attempt(SpanRow, tag="litellm.span"):
    """One attempt to call a provider."""

    channel: ClassVar[Channel] = Channel.OTLP_SPAN

    call_id: Id = attribute(CALL_ID)
    call_type: Word = attribute(CALL_TYPE)
    response_id: Id = attribute(RESPONSE_ID)
    request_id: Id = attribute(REQUEST_ID)
    session: Id = attribute(CLAUDE_CODE_SESSION)
    system: Word = attribute(PROVIDER)
    host: Word = attribute("litellm.provider.host")
    model: Model = attribute(MODEL, UNKNOWN_MODEL)
    prompt: Count | None = attribute(INPUT, None)  # With cache reads and writes.
    output: Count | None = attribute(OUTPUT, None)  # With reasoning.
    cache_read: Count | None = attribute(CACHE_READ, None)
    cache_writes: Count | None = attribute(CACHE_WRITE, None)
    long_writes: Count = attribute(LONG_WRITE, 0)
    searches: Searches = attribute("litellm.web_search_requests", 0)
    tier: Word = attribute("gen_ai.response.service_tier")
    speed: Word = attribute("litellm.speed")
    geo: Word = attribute("litellm.inference_geo")
    media: bool = attribute("otel.media", False)
    callers_sign_in: bool | None = attribute("metadata.used_client_oauth_token", None)
    cost_usd: Usd | None = attribute("litellm.cost.total", None)

    @staticmethod
    def holds_usage(record: Record) -> bool:
        """A reply from LiteLLM's own cache repeats the first call's counts, though no provider was called."""
        if "litellm.cache_hit" in record or record.get("otel.name") == "raw_gen_ai_request":
            return False
        if record.get(INPUT, "0") != "0" or record.get(OUTPUT, "0") != "0":
            return True
        return MODEL in record and RESPONSE_ID in record and "otel.failed" not in record

    @property
    def is_embedding(self) -> bool:
        return "embedding" in self.call_type

    @property
    def lacks_a_count(self) -> bool:
        return self.prompt is None or (self.output is None and not self.is_embedding)

    def usage(self) -> Observation:
        read, writes, output = self.cache_read or 0, max(self.cache_writes or 0, self.long_writes), self.output or 0
        prompt = self.prompt or 0
        uncached = prompt - read - writes if prompt >= read + writes else prompt
        endpoint = endpoint_at(self.host)
        provider, model = self._provider_and_model()
        joins = [keys.request(self.request_id)] if self.request_id else []
        if self.session:
            joins.append(claude_code.join(self.session, uncached, read, writes))
        return Observation(
            keys=(self._key(prompt, output),),
            joins=tuple(joins),
            channel=self.channel,
            instrument=AGENT,
            trust=TRUST,
            agent=claude_code.AGENT if self.session else AGENT,
            occurred_at=self.at,
            provider=endpoint.provider or provider,
            model=model,
            input=uncached,
            cache_read=read,
            cache_write=writes - self.long_writes,
            cache_write_long=self.long_writes,
            output=output,
            counted=self._counted(),
            session=self.session,
            evidence=self._evidence(),
            branch=self.branch,
            tier=providers.modifier(self.tier),
            speed=providers.modifier(self.speed),
            geo=endpoint.geo or providers.modifier(self.geo),
            web_searches=self.searches,
            duration_ms=self.duration_ms,
            client_usd=client_figure(self.cost_usd),
            no_plan_sign_in=not self.model.startswith(PLAN_ROUTES),
            media=self.media,
        )

    def _key(self, prompt: int, output: int) -> str:
        """The attempts of one call share its call id, so the reply's id comes first."""
        if self.response_id:
            return keys.response_of_any_server(self.response_id, prompt, output)
        return f"{AGENT}:{self.call_id or self.own_id}"

    def _provider_and_model(self) -> tuple[str, str]:
        routed, model = providers.split_route(self.model)
        if not self.system:
            return routed or providers.provider_of_model(model), model
        named = providers.provider(self.system)
        # In OpenRouter's anthropic/claude-opus-5, the prefix is part of the model's name.
        return named, model if routed == named else self.model.removeprefix(f"{self.system}/")

    def _counted(self) -> Counted:
        if not (self.prompt or self.output):
            return Counted.MISSING
        if self.cache_read is None and self.cache_writes is None and not self.is_embedding:
            return Counted.NO_CACHE_SPLIT
        return Counted.PARTIAL if self.failed else Counted.PROVIDER

    def _evidence(self) -> Billing:
        if self.callers_sign_in is None or self.model.startswith(PLAN_ROUTES):
            return Billing.UNKNOWN
        return Billing.SUBSCRIPTION if self.callers_sign_in else Billing.METERED


def adapt(record: Record) -> None:
    """Also for the callback, which is read into the same attributes."""
    if email := next(filter(None, (email_address(record.get(name, "")) for name in PEOPLE)), ""):
        record[EMAIL] = email
    record.update(claude_code_session(record.get(END_USER, "")))
    if len(response_id := record.get(RESPONSE_ID, "")) > MAX_ID_LENGTH:  # LiteLLM encrypts the Responses API's ids.
        record[RESPONSE_ID] = blake2b(response_id.encode(errors="replace"), digest_size=16).hexdigest()


def _usage_object(text: str) -> Record:
    """The text is a Python dictionary of numbers and single words, so four replacements make it JSON."""
    for python, json in (("'", '"'), ("None", "null"), ("True", "true"), ("False", "false")):
        text = text.replace(python, json)
    return pick(text, Usage).attributes()


READER = Reader(
    agent=AGENT,
    rows=(Attempt,),
    owns_spans=lambda scope, service: scope == AGENT,
    marker=CALL_ID,
    consults=PEOPLE,
    embedded={
        "metadata.usage_object": _usage_object,
        "hidden_params": lambda text: pick(text, HiddenParams).attributes(),
    },
    spellings={
        MODEL: ("gen_ai.request.model",),
        CALL_TYPE: ("llm.request.type",),
        PROVIDER: ("gen_ai.system",),
        "litellm.provider.host": ("server.address",),
        INPUT: ("gen_ai.usage.prompt_tokens",),
        OUTPUT: ("gen_ai.usage.completion_tokens",),
        CACHE_WRITE: ("gen_ai.usage.cache_creation.input_tokens",),
        "gen_ai.response.service_tier": ("gen_ai.openai.response.service_tier", "openai.response.service_tier"),
        **{name: (f"litellm.{name}",) for name in (*PEOPLE, "metadata.used_client_oauth_token")},
    },
    adapt=adapt,
)
