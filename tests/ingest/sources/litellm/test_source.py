import json

import msgspec
import pytest

from ingest.ledger.merge import merge
from ingest.otlp.reduce import JSON
from ingest.records import Billing, Counted
from ingest.sources.parts import Skipped
from tests.support.exports import (
    NOON,
    api_request,
    counts,
    logs,
    observations_in,
    read,
    reduced,
    span,
    traces,
    uploaded,
)

SECRET = "sk-planted-secret"
SESSION = "e9c1190f-48f4-41f8-a4c0-ee7ed3eb194f"
SERVED = (4000, 45_000, 400, 600, 500)
USAGE = {
    "prompt_tokens_details": {
        "audio_tokens": None,
        "cached_tokens": 45_000,
        "cache_creation_tokens": 1000,
        "cache_creation_token_details": {"ephemeral_5m_input_tokens": 400, "ephemeral_1h_input_tokens": 600},
    },
    "service_tier": "standard",
}


def payload(metadata=None, **changes):
    known = {"user_api_key_user_email": "Ana@example.com", "usage_object": USAGE, "used_client_oauth_token": False}
    return {
        "id": "msg_01",
        "litellm_call_id": "call-1",
        "call_type": "acompletion",
        "status": "success",
        "cache_hit": None,
        "model": "anthropic/claude-haiku-4-5",
        "model_group": "fast",
        "custom_llm_provider": "anthropic",
        "startTime": NOON.timestamp() - 2,
        "endTime": NOON.timestamp(),
        "prompt_tokens": 50_000,
        "completion_tokens": 500,
        "response_cost": 0.0127,
        "metadata": known | (metadata or {}),
    } | changes


def call_span(**changes):
    attributes = {
        "litellm.call_id": "call-1",
        "litellm.provider.model": "anthropic/claude-haiku-4-5",
        "gen_ai.response.model": "fast",
        "gen_ai.response.id": "msg_01",
        "gen_ai.usage.input_tokens": 50_000,
        "gen_ai.usage.output_tokens": 500,
    }
    return span(attributes | changes)


def default_span(**changes):
    more = {"metadata.usage_object": repr(USAGE), "metadata.user_api_key_user_email": "ana@example.com"}
    return call_span(**more | changes)


def sent(*payloads):
    return observations_in(uploaded(json.dumps(payloads)))


@pytest.mark.parametrize(
    "body",
    [json.dumps([payload()]), json.dumps(payload()), json.dumps(payload()) + "\n\n", json.dumps([payload()], indent=2)],
)
def test_each_log_format_gives_the_real_model_the_cache_split_and_the_person(body):
    [part] = uploaded(body)
    [seen] = observations_in([part])
    assert (part.email, seen.provider, seen.model) == ("ana@example.com", "anthropic", "claude-haiku-4-5")
    assert (counts(seen), seen.counted, seen.evidence) == (SERVED, Counted.PROVIDER, Billing.METERED)


def test_a_cache_hit_and_a_failed_attempt_are_no_usage():
    hit = payload(id="msg_01_cache_hit1798742619.1", cache_hit=True)
    failure = payload({"usage_object": {}}, id="call-1", status="failure", prompt_tokens=0, completion_tokens=0)
    assert [seen.keys for seen in sent(failure, payload(), hit)] == [("response:msg_01",)]
    hit_span = default_span(hidden_params=json.dumps({"cache_key": "9aa65e"}))
    assert read(traces(hit_span, scope="litellm")).observations == []


@pytest.mark.parametrize(
    ("end_user", "email"), [("cleo@example.com", "cleo@example.com"), ("customer-7", ""), (None, "")]
)
def test_the_end_user_is_the_person_only_if_it_is_an_address(end_user, email):
    [part] = uploaded(json.dumps(payload({"user_api_key_user_email": None}, end_user=end_user)))
    assert part.email == email


@pytest.mark.parametrize(
    ("changes", "billed"),
    [
        (
            {"custom_llm_provider": "openrouter", "model": "openrouter/anthropic/claude-opus-5"},
            ("openrouter", "anthropic/claude-opus-5", ""),
        ),
        (
            {"custom_llm_provider": "openrouter", "model": "anthropic/claude-opus-5"},
            ("openrouter", "anthropic/claude-opus-5", ""),
        ),
        (
            {"custom_llm_provider": "bedrock", "model": "bedrock/converse/us.anthropic.claude-opus-5"},
            ("bedrock", "us.anthropic.claude-opus-5", ""),
        ),
        (
            {
                "custom_llm_provider": "vertex_ai",
                "model": "vertex_ai/claude-opus-5",
                "api_base": "https://us-east5-aiplatform.googleapis.com/v1",
            },
            ("vertex", "claude-opus-5", "us-east5"),
        ),
        (
            {
                "custom_llm_provider": "openai",
                "model": "openai/deepseek-v4-pro",
                "api_base": "https://api.deepseek.com",
            },
            ("deepseek", "deepseek-v4-pro", ""),
        ),
        (
            {
                "custom_llm_provider": "azure",
                "model": "azure/team-prod",
                "model_map_information": {"model_map_key": "azure/gpt-5.4"},
            },
            ("azure", "gpt-5.4", ""),
        ),
    ],
)
def test_the_provider_who_bills_and_its_name_for_the_model(changes, billed):
    [seen] = sent(payload(**changes))
    assert (seen.provider, seen.model, seen.geo) == billed


def test_a_forwarded_sign_in_is_a_subscription():
    assert sent(payload({"used_client_oauth_token": True}))[0].evidence is Billing.SUBSCRIPTION


def test_counts_without_the_providers_details_are_estimated():
    assert sent(payload({"usage_object": None}))[0].counted is Counted.NO_CACHE_SPLIT


def test_image_tokens_are_marked():
    assert sent(payload({"usage_object": {"completion_tokens_details": {"image_tokens": 400}}}))[0].media


def test_request_tags_give_the_project_and_tags():
    [seen] = sent(payload(request_tags=["spendweb.project:shop", "spendweb.tag.env: ci", f"note:{SECRET}"]))
    assert (seen.project, seen.tags) == ("shop", (("env", "ci"),))


def test_a_bad_count_costs_only_its_own_payload():
    skipped = Skipped()
    parts = uploaded(json.dumps([payload(prompt_tokens=-5), payload(id="msg_02")]), skipped)
    assert (len(observations_in(parts)), [skip.lines for skip in skipped.values()]) == (1, [[1]])


@pytest.mark.parametrize("scope", ["litellm", "fastapi"])
def test_a_default_span_has_the_cache_split_in_a_python_dictionary(scope):
    [part] = reduced(traces(default_span(), scope=scope), JSON)
    [seen] = observations_in([part])
    assert (part.email, seen.model, counts(seen)) == ("ana@example.com", "claude-haiku-4-5", SERVED)


def test_the_callback_and_both_kinds_of_span_are_one_request():
    v2 = call_span(**{"gen_ai.usage.cache_read.input_tokens": 45_000, "gen_ai.usage.cache_creation.input_tokens": 1000})
    route = span({"gen_ai.request.model": "fast", "litellm.call_id": "call-1"})
    spans = read(traces(v2, route, default_span(), scope="litellm")).observations
    [merged] = merge(spans + sent(payload()))
    assert counts(merged.request) == SERVED


def test_a_long_encrypted_id_still_joins_the_callback_to_its_span():
    long_id = "resp_" + "x" * 700
    spans = read(traces(default_span(**{"gen_ai.response.id": long_id}), scope="litellm")).observations
    assert len(merge(spans + sent(payload(id=long_id, litellm_call_id="other")))) == 1


def test_claude_codes_own_event_for_the_call_is_the_same_request():
    end_user = json.dumps({"device_id": "048f", "account_uuid": "", "session_id": SESSION}, separators=(",", ":"))
    own = {"session.id": SESSION, "input_tokens": 4000, "cache_read_tokens": 45_000, "cache_creation_tokens": 1000}
    [merged] = merge(read(logs(api_request(own))).observations + sent(payload(end_user=end_user)))
    assert (merged.request.agent, merged.request.session) == ("claude-code", SESSION)


def test_content_and_credentials_are_kept_nowhere():
    hidden = {"api_base": f"https://user:{SECRET}@llm.example.com/{SECRET}", "additional_headers": {"cookie": SECRET}}
    content = dict.fromkeys(("end_user", "error_str", "requester_ip_address", "user_agent", "model_group"), SECRET)
    nested = {"messages": [{"content": SECRET}], "response": {"text": SECRET}, "model_parameters": {"tools": SECRET}}
    metadata = {"user_api_key_hash": SECRET, "user_api_key_user_id": SECRET, "usage_object": USAGE | {SECRET: SECRET}}
    parts = uploaded(json.dumps([payload(metadata, hidden_params=hidden, **content, **nested)]))
    leaky = {"hidden_params": json.dumps(hidden), "gen_ai.input.messages": SECRET, "metadata.user_api_key_hash": SECRET}
    parts += reduced(traces(default_span(**leaky, **{"metadata.user_api_key_end_user_id": SECRET})), JSON)
    assert len(observations_in(parts)) == 2
    assert SECRET.encode() not in msgspec.json.encode(parts)
