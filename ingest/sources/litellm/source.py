"""The bodies of LiteLLM's generic_api callback. Each payload is read into the same attributes as LiteLLM's spans."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import msgspec
from msgspec import Raw, Struct, field

from ingest.otlp.allow import Addressed, allowed_rows
from ingest.otlp.embedded import pick, present
from ingest.otlp.normalise import normalise_rows
from ingest.otlp.records import TAG, Record
from ingest.records import Channel, Normalised
from ingest.sources.applications.hosts import host_of
from ingest.sources.applications.spellings import INPUT, OUTPUT, PROVIDER, RESPONSE_ID
from ingest.sources.base import Fields, JsonLines, Source
from ingest.sources.batching import parts_by_person
from ingest.sources.decoding import RowReader
from ingest.sources.litellm.telemetry import AGENT, CALL_ID, CALL_TYPE, END_USER, MODEL, Attempt, adapt
from ingest.sources.litellm.usage import HiddenParams, Number, Usage
from ingest.sources.parts import Part, Skipped
from ingest.sources.recipes import Recipe, as_exports
from ingest.sources.values import EpochSeconds

VERSION = 1
PROJECT = "spendweb.project"


class Callback(Attempt, tag="litellm.callback"):
    channel = Channel.API


class _Metadata(Struct):
    user_api_key_user_email: str | None = None
    user_api_key_user_id: str | None = None
    used_client_oauth_token: bool | None = None
    usage_object: Usage | None = None


class _Reply(Struct):
    service_tier: str | None = None


class _Pricing(Struct):
    model_map_key: str | None = None


class _Payload(Struct):
    id: str | None = None
    litellm_call_id: str | None = None
    call_type: str | None = None
    status: str | None = None
    cache_hit: bool | None = None
    model: str | None = None
    custom_llm_provider: str | None = None
    api_base: str | None = None
    prompt_tokens: Number = None
    completion_tokens: Number = None
    response_cost: Number = None
    start: EpochSeconds | None = field(name="startTime", default=None)
    end: EpochSeconds | None = field(name="endTime", default=None)
    end_user: str | None = None
    request_tags: list[str] | None = None
    metadata: _Metadata | None = None
    hidden_params: HiddenParams | None = None
    model_map_information: _Pricing | None = None
    response: Raw = Raw(b"{}")

    def record(self) -> Record:
        metadata = self.metadata or _Metadata()
        record = present({"gen_ai.response.service_tier": pick(self.response, _Reply).service_tier})
        record |= (metadata.usage_object or Usage()).attributes() | (self.hidden_params or HiddenParams()).attributes()
        record.pop("litellm.cache_hit", None)  # The payload has a flag of its own.
        for tag in self.request_tags or ():
            name, _, value = tag.partition(":")
            if name == PROJECT or name.startswith(TAG):
                record[name] = value.strip()
        record |= present(
            {
                "otel.start": round((self.start or 0) * 1e9),
                "otel.time": round((self.end or self.start or 0) * 1e9),
                "otel.failed": self.status == "failure" or None,
                "litellm.cache_hit": self.cache_hit or None,
                "litellm.cost.total": self.response_cost,
                "litellm.provider.host": host_of(self.api_base or ""),
                "metadata.user_api_key_user_email": metadata.user_api_key_user_email,
                "metadata.user_api_key_user_id": metadata.user_api_key_user_id,
                "metadata.used_client_oauth_token": metadata.used_client_oauth_token,
                END_USER: self.end_user,
                RESPONSE_ID: self.id,
                CALL_ID: self.litellm_call_id,
                CALL_TYPE: self.call_type,
                PROVIDER: self.custom_llm_provider,
                MODEL: self._model(),
                INPUT: self.prompt_tokens,
                OUTPUT: self.completion_tokens,
            }
        )
        adapt(record)
        return record

    def _model(self) -> str | None:
        """On Azure `model` is a deployment's name, and the model behind it is the one that LiteLLM priced."""
        priced = self.model_map_information and self.model_map_information.model_map_key
        return priced if priced and self.custom_llm_provider == "azure" else self.model


_decode_rows = msgspec.json.Decoder(list[Callback]).decode


def recognises(fields: Fields) -> bool:
    return "litellm_call_id" in fields and "call_type" in fields


def reduce_lines(lines: Iterable[bytes], skipped: Skipped) -> Iterator[Part]:
    return parts_by_person(_rows(lines, skipped, datetime.now(UTC)), AGENT, VERSION)


def _rows(lines: Iterable[bytes], skipped: Skipped, now: datetime) -> Iterator[Addressed]:
    for line, payload in RowReader(_Payload).rows(lines, skipped):
        yield from allowed_rows([payload.record()], _row_type, skipped, now, line)


def _row_type(record: Record) -> type[Callback] | None:
    return Callback if Callback.holds_usage(record) else None


def normalise(part: Part) -> Normalised:
    return normalise_rows(_decode_rows(part.rows))


def recipe(url: str, token: str) -> Recipe:
    callback = (
        "litellm_settings:\n  callbacks: [spendweb]\n  turn_off_message_logging: true\n"
        "callback_settings:\n  spendweb:\n    callback_type: generic_api\n"
        f"    endpoint: {url}/api/v1/uploads\n    headers:\n      Authorization: Bearer COLLECTOR_TOKEN"
    )
    otel = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer COLLECTOR_TOKEN",
        "USE_OTEL_LITELLM_REQUEST_SPAN": "true",
    }
    return Recipe(
        "LiteLLM",
        "tool definitions",
        "Ask an admin for a collector access token, so that each call goes to the person who made it. "
        "The callback is enough. If you use OpenTelemetry as well, each call still counts once.",
        (
            ("Add to the proxy’s config.yaml", callback),
            ("Or add otel to its callbacks, and set in its environment", as_exports(otel)),
        ),
    )


SOURCE = Source(
    name=AGENT,
    title="LiteLLM",
    version=VERSION,
    row=Callback,
    other_fields=("metadata.user_api_key_user_email", "end_user, if it is an email address"),
    normalise=normalise,
    formats=(JsonLines(recognises, reduce_lines),),
    recipe=recipe,
)
