import json
from itertools import permutations

import pytest

from ingest.records import Counted
from tests.support.exports import NOON_NS, chat, counts, requests_in, span, traces

SDK, OPENLLMETRY = "com.anthropic.sdk.python", "opentelemetry.instrumentation.anthropic"
OPENINFERENCE = "openinference.instrumentation.anthropic"
NO_COUNTS = dict.fromkeys(f"gen_ai.usage.{name}_tokens" for name in ("input", "output", "cache_read.input"))
TRUE = {
    "gen_ai.response.id": "msg_1",
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.cache_read.input_tokens": 700,
    "gen_ai.usage.output_tokens": 115,
}
WRITES = {"gen_ai.usage.cache_write.input_tokens": 200, "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 150}


def openinference(changes=None, **fields):
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.system": "anthropic",
        "llm.model_name": "claude-sonnet-4-6",
        "llm.token_count.prompt": 1000,
        "llm.token_count.prompt_details.cache_read": 700,
        "llm.token_count.prompt_details.cache_write": 200,
        "llm.token_count.completion": 115,
    }
    return span(attributes | (changes or {}), **fields)


def test_three_spans_of_one_call_count_once_as_the_sdk_counted_it_in_any_order():
    inflated = TRUE | {"gen_ai.usage.output_tokens": 118, "gen_ai.usage.cache_creation.input_tokens": 200}
    searches = json.dumps({"server_tool_use": {"web_search_requests": 2}})
    exports = (
        traces(chat(TRUE | WRITES), scope=SDK),
        traces(chat(inflated), scope=OPENLLMETRY),
        traces(openinference({"output.value": '{"id": "msg_1"}', "metadata": searches}), scope=OPENINFERENCE),
    )
    for order in permutations(exports):
        [request] = requests_in(*order)
        assert (counts(request), request.web_searches) == ((100, 700, 50, 150, 115), 2)
        assert (request.counted, request.no_plan_sign_in) == (Counted.PROVIDER, True)


@pytest.mark.parametrize("later_ms", [-40, 0, 40])
def test_a_twin_whose_content_is_hidden_is_found_by_its_trace_and_counts(later_ms):
    hidden = openinference({"output.value": "__REDACTED__"}, endTimeUnixNano=str(NOON_NS + later_ms * 10**6))
    assert len(requests_in(traces(chat(TRUE | WRITES), scope=SDK), traces(hidden, scope=OPENINFERENCE))) == 1


def test_equal_calls_without_ids_stay_apart_and_resent_ones_do_not():
    embedding = {"gen_ai.operation.name": "embeddings", "gen_ai.response.id": None} | NO_COUNTS
    export = traces(*(chat(embedding | {"gen_ai.usage.input_tokens": 8}) for _ in range(3)))
    assert [(request.input, request.counted) for request in requests_in(export, export)] == [(8, Counted.PROVIDER)] * 3


@pytest.mark.parametrize(
    "parent",
    [chat({"gen_ai.operation.name": "invoke_agent"}), openinference({"openinference.span.kind": "CHAIN"})],
    ids=["agent", "chain"],
)
def test_a_span_that_sums_its_children_is_no_request_even_alone(parent):
    assert requests_in(traces(parent)) == []


@pytest.mark.parametrize(
    ("scope", "changes", "counted"),
    [
        ("pydantic-ai", NO_COUNTS, Counted.MISSING),
        ("pydantic-ai", {"gen_ai.usage.cache_read.input_tokens": None}, Counted.PROVIDER),
        ("pydantic-ai", {"gen_ai.usage.output_tokens": None}, Counted.INCOMPLETE),
        (
            "opentelemetry.instrumentation.openai_v2",
            {"gen_ai.usage.cache_read.input_tokens": None},
            Counted.NO_CACHE_SPLIT,
        ),
        (OPENLLMETRY, {"gen_ai.is_streaming": True}, Counted.CLIENT),
    ],
)
def test_a_span_says_how_far_its_counts_can_be_trusted(scope, changes, counted):
    assert requests_in(traces(chat(changes), scope=scope))[0].counted is counted


def test_a_call_that_failed_before_any_reply_is_no_request():
    assert requests_in(traces(chat(NO_COUNTS | {"gen_ai.response.id": None}, status={"code": 2}))) == []


def test_an_input_count_smaller_than_its_cache_is_taken_as_uncached():
    [request] = requests_in(traces(chat(TRUE | {"gen_ai.usage.input_tokens": 12})))
    assert counts(request) == (12, 700, 0, 0, 115)


@pytest.mark.parametrize(
    ("host", "provider", "geo"),
    [
        ("openrouter.ai", "openrouter", ""),
        ("eu.api.openai.com", "openai", "eu"),
        ("notx.ai", "openai", ""),
        ("aiplatform.googleapis.com", "vertex", "global"),
        ("us-east5-aiplatform.googleapis.com", "vertex", "us-east5"),
        ("aiplatform.eu.rep.googleapis.com", "vertex", "eu"),
        ("bedrock-runtime.eu-west-1.amazonaws.com", "bedrock", "eu-west-1"),
        ("vpce-0a1b.bedrock-runtime.us-east-1.vpce.amazonaws.com", "bedrock", "us-east-1"),
        ("bedrock-mantle.us-gov-west-1.api.aws", "bedrock", "us-gov-west-1"),
    ],
)
def test_a_known_host_names_the_biller(host, provider, geo):
    [request] = requests_in(traces(chat({"gen_ai.provider.name": "openai", "server.address": host})))
    assert (request.provider, request.geo) == (provider, geo)


def test_a_delegate_belongs_to_the_conversation_that_called_it():
    [request] = requests_in(traces(chat({"gen_ai.conversation.id": "b", "pydantic_ai.root_conversation_id": "a"})))
    assert request.session == "a"


def test_a_local_servers_short_ids_do_not_merge_calls():
    calls = traces(*(chat({"gen_ai.response.id": "chatcmpl-7", "gen_ai.usage.output_tokens": n}) for n in (5, 6)))
    assert sorted(request.output for request in requests_in(calls, calls)) == [5, 6]


def test_a_counted_call_that_names_no_model_keeps_its_tokens():
    nameless = {"gen_ai.response.model": None}
    [request] = requests_in(traces(chat(nameless), chat(nameless | {"gen_ai.operation.name": None})))
    assert (request.model, request.input) == ("unknown", 100_000)
