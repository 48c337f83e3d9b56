from datetime import UTC, datetime

import pytest

from ingest.records import Billing
from tests.support.exports import chat, counts, event, logs, requests_in, traces
from tests.support.transcripts import codex_count, codex_row, codex_start, jsonl, read


def completed(changes=None):
    attributes = {
        "event.name": "codex.sse_event",
        "event.timestamp": "2026-06-11T09:30:00.250Z",
        "conversation.id": "thread-1",
        "model": "gpt-5.6-sol",
        "auth_mode": "Chatgpt",
        "input_token_count": "1000",
        "cached_token_count": 700,
        "cache_write_token_count": 200,
        "output_token_count": "90",
        "reasoning_token_count": 60,
        "tool_token_count": "1090",
    }
    return event(attributes | (changes or {}), timeUnixNano="0")


def test_cache_is_taken_out_of_input_and_reasoning_is_not_added_again():
    without_counts = completed({"input_token_count": None, "output_token_count": None})
    [request] = requests_in(logs(completed({"service_tier": "fast"}), without_counts))
    assert counts(request) == (100, 700, 200, 0, 90)
    assert request.occurred_at == datetime(2026, 6, 11, 9, 30, 0, 250_000, UTC)
    assert (request.tier, request.evidence, request.purpose) == ("priority", Billing.SUBSCRIPTION, "")


def test_a_call_without_output_is_a_warm_up():
    [request] = requests_in(logs(completed({"output_token_count": "0", "auth_mode": "ApiKey"})))
    assert (request.purpose, request.evidence) == ("warm_up", Billing.METERED)


def test_codexs_spans_add_nothing_but_an_application_named_after_it_counts():
    assert requests_in(traces(chat(), scope="codex_exec", resource={"service.name": "codex_exec"})) == []
    assert len(requests_in(traces(chat(), scope="pydantic-ai", resource={"service.name": "codex-helper"}))) == 1


def test_a_forks_copy_of_a_call_is_not_counted_beside_its_event_while_the_parents_file_is_absent():
    fork = jsonl(codex_start("fork", forked_from_id="thread-1"), codex_count(0, (1000, 90), (1000, 90)))
    sent = logs(completed({"cached_token_count": 0, "reasoning_token_count": 0}))
    request = read(fork, jsonl(sent)).only
    assert (request.session, request.occurred_at.month) == ("thread-1", 6)


@pytest.mark.parametrize(
    ("endpoint", "model", "billing"),
    [("openai", "gpt-5.5", Billing.SUBSCRIPTION), ("azure", "gpt-5.5", Billing.METERED),
     ("deepseek", "deepseek-v4-pro", Billing.UNKNOWN)],
)  # fmt: skip
def test_a_chatgpt_sign_in_does_not_pay_for_another_providers_calls(endpoint, model, billing):
    start = codex_start("thread-1", model_provider=endpoint, creator_account_id="account-1")
    rollout = jsonl(start, codex_row("turn_context", model=model), codex_count(5, (1000, 90), (1000, 90)))
    sent = logs(completed({"model": model, "cached_token_count": 0, "reasoning_token_count": 0}))
    request = read(rollout, jsonl(sent)).only
    assert request.file_evidence is billing
    assert request.evidence in (billing, Billing.UNKNOWN)
