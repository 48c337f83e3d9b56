import json
from itertools import permutations

import msgspec
import pytest

from ingest.otlp.reduce import JSON
from ingest.records import Counted
from ingest.sources.applications.spellings import CACHE_READ, SPELLINGS
from ingest.sources.parts import Part
from tests.support.exports import NOON_NS, chat, counts, observations_in, reduced, requests_in, span, traces

SECRET = "sk-planted-secret"
ADK, STRANDS = "gcp.vertex.agent", "strands.telemetry.tracer"


def used(prompt, output, **more):
    return {"gen_ai.usage.input_tokens": prompt, "gen_ai.usage.output_tokens": output} | more


@pytest.mark.parametrize("name", SPELLINGS[CACHE_READ])
def test_a_cache_count_is_found_under_each_of_its_names(name):
    [request] = requests_in(traces(chat({CACHE_READ: None, name: 60_000})))
    assert (request.input, request.cache_read, request.counted) == (40_000, 60_000, Counted.PROVIDER)


def test_pydantic_ai_1_has_its_cache_counts_among_the_details():
    details = {"gen_ai.usage.details.cache_read_tokens": 60_000, "gen_ai.usage.details.cache_write_tokens": 1000}
    run = span(used(61_200, 300, **details) | {"gen_ai.agent.name": "helper"})
    [request] = requests_in(traces(chat(used(61_200, 300, **details) | {CACHE_READ: None}), run, scope="pydantic-ai"))
    assert counts(request) == (200, 60_000, 1000, 0, 300)


def test_a_pydantic_ai_span_that_the_first_release_stored_without_a_cache_count_is_estimated():
    row = {"kind": "app.span", "otel.time": NOON_NS, "otel.scope": "pydantic-ai"} | used(61_200, 300)
    [seen] = observations_in([Part("otlp", 1, msgspec.Raw(json.dumps([row]).encode()))])
    assert seen.counted is Counted.NO_CACHE_SPLIT


@pytest.mark.parametrize(
    "marks",
    [
        {"gen_ai.operation.name": "invoke_graph"},
        {"gen_ai.operation.name": "execute_event_loop_cycle"},
        {"gen_ai.operation.name": "agent_step"},
        {"traceloop.span.kind": "workflow"},
        {"ai.operationId": "ai.streamText"},
        {"gen_ai.agent.name": "helper"},
    ],
)
def test_any_frameworks_sum_is_no_request(marks):
    assert requests_in(traces(span(used(900, 10) | {"gen_ai.request.model": "gpt-5.4"} | marks))) == []


def vercel(operation, changes=None):
    usage = {"cache_creation": {"ephemeral_1h_input_tokens": 1500}, "inference_geo": "us", "note": SECRET}
    attributes = {
        "ai.operationId": operation,
        "ai.model.provider": "anthropic.messages",
        "ai.model.id": "claude-sonnet-4-6",
        "ai.prompt.messages": SECRET,
        "ai.response.providerMetadata": json.dumps({"anthropic": {"usage": usage}}),
        "ai.usage.inputTokens": 43_000,
        "ai.usage.inputTokenDetails.noCacheTokens": 1000,
        "ai.usage.inputTokenDetails.cacheReadTokens": 40_000,
        "ai.usage.inputTokenDetails.cacheWriteTokens": 2000,
        "ai.usage.outputTokens": 500,
    }
    return span(attributes | (changes or {}), name=operation)


def test_the_vercel_ai_sdk_6_counts_the_call_and_not_its_parent():
    export = traces(vercel("ai.generateText.doGenerate"), vercel("ai.generateText"), scope="ai")
    [request] = requests_in(export)
    assert (counts(request), request.provider, request.geo) == ((1000, 40_000, 500, 1500, 500), "anthropic", "us")
    assert SECRET.encode() not in msgspec.json.encode(reduced(export, JSON))


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("openai.responses", "openai"),
        ("azure.chat", "azure"),
        ("amazon-bedrock", "bedrock"),
        ("google.generative-ai", "google"),
        ("google.vertex.chat", "vertex"),
        ("vertex.anthropic.messages", "vertex"),
        ("gateway", "vercel"),
    ],
)
def test_the_vercel_ai_sdks_provider_is_the_one_who_bills(name, provider):
    assert requests_in(traces(vercel("ai.streamText.doStream", {"ai.model.provider": name})))[0].provider == provider


def test_the_vercel_ai_sdk_5_leaves_anthropics_cache_out_of_the_input():
    usage = {"input_tokens": 5000, "cache_read_input_tokens": 3000, "cache_creation_input_tokens": 200}
    attributes = {
        "ai.operationId": "ai.streamText.doStream",
        "ai.model.id": "claude-sonnet-4-6",
        "ai.response.providerMetadata": json.dumps({"anthropic": {"usage": usage}}),
    }
    assert counts(requests_in(traces(span(attributes | used(5000, 7))))[0]) == (5000, 3000, 200, 0, 7)


def test_the_vercel_ai_sdks_embeddings_count_once():
    old = {"ai.model.provider": "openai.embedding", "ai.model.id": "text-embedding-3-small", "ai.usage.tokens": 40}
    new = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "text-embedding-3-small"}
    found = requests_in(
        traces(span(old | {"ai.operationId": "ai.embed.doEmbed"}), span(old | {"ai.operationId": "ai.embed"})),
        traces(span(new | {"gen_ai.usage.input_tokens": 70}), span(new), scope="gen_ai"),
    )
    assert [(request.input, request.counted) for request in found] == [(40, Counted.PROVIDER), (70, Counted.PROVIDER)]


def adk(reply, system="gemini", model="gemini-2.5-flash"):
    call = used(20_000, 1000) | {"gen_ai.request.model": model}
    return (
        traces(span(call | {"gen_ai.system": system, "gen_ai.operation.name": "generate_content"}), scope=ADK),
        traces(span(call | {"gen_ai.system": ADK, f"{ADK}.llm_response": json.dumps(reply)}), scope=ADK),
    )


def test_google_adks_two_spans_are_one_request_whose_cache_is_unknown():
    [request] = requests_in(*adk({}))
    assert (counts(request), request.provider) == ((20_000, 0, 0, 0, 1000), "google")
    assert request.counted is Counted.NO_CACHE_SPLIT


def test_google_adks_logged_reply_gives_the_cache_and_the_thoughts():
    usage = {"cached_content_token_count": 15_000, "candidates_token_count": 1000, "thoughts_token_count": 400}
    exports = adk({"content": {"parts": [{"text": SECRET}]}, "usage_metadata": usage}, "vertex_ai")
    for order in permutations(exports):
        [request] = requests_in(*order)
        assert (counts(request), request.provider) == ((5000, 15_000, 0, 0, 1400), "vertex")
        assert request.counted is Counted.PROVIDER
    assert SECRET.encode() not in msgspec.json.encode(reduced(exports[1], JSON))


def test_google_adk_names_another_provider_only_in_the_model():
    [request] = requests_in(*adk({}, model="anthropic/claude-sonnet-4-6"))
    assert (request.provider, request.model) == ("anthropic", "claude-sonnet-4-6")


@pytest.mark.parametrize("prompt", [5000, 8200], ids=["earlier releases", "now"])
@pytest.mark.parametrize(
    ("model", "provider"),
    [("us.anthropic.claude-opus-5", "bedrock"), ("us.amazon.nova-pro-v1:0", "bedrock"), ("gpt-5.4", "openai")],
)
def test_strands_is_billed_by_the_models_provider(prompt, model, provider):
    call = used(prompt, 50) | {
        "gen_ai.system": "strands-agents",
        "gen_ai.request.model": model,
        "gen_ai.usage.total_tokens": 8250,
        "gen_ai.usage.cache_read_input_tokens": 3000,
        "gen_ai.usage.cache_write_input_tokens": 200,
    }
    spans = (span(call | {"gen_ai.operation.name": operation}) for operation in ("chat", "invoke_agent"))
    [request] = requests_in(traces(*spans, scope=STRANDS))
    assert (counts(request), request.provider) == ((5000, 3000, 200, 0, 50), provider)


@pytest.mark.parametrize(("audio", "media"), [(0, False), (120, True)])
def test_audio_tokens_are_marked(audio, media):
    assert requests_in(traces(chat({"llm.token_count.prompt_details.audio": audio})))[0].media is media
