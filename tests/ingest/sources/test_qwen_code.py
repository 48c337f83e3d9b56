import pytest

from ingest.records import Billing, Counted
from tests.support.transcripts import FOLDER, jsonl, qwen_prompt, qwen_reply, read, read_laptop, write_files


@pytest.mark.parametrize(("total", "output"), [(1100, 100), (1130, 130)])
def test_the_total_shows_whether_thoughts_are_inside_the_output(total, output):
    reply = qwen_reply(thoughts_token_count=30, total_token_count=total, cached_content_token_count=600)
    assert read(jsonl(reply)).counts == [(400, 600, 0, 0, output)]


@pytest.mark.parametrize(
    ("auth_type", "model", "expected"),
    [
        ("openai", "qwen3-coder-plus", ("alibaba", Billing.UNKNOWN, Counted.PROVIDER)),
        ("qwen-oauth", "qwen3-coder-plus", ("alibaba", Billing.SUBSCRIPTION, Counted.PROVIDER)),
        ("anthropic", "claude-sonnet-4-6", ("anthropic", Billing.UNKNOWN, Counted.NO_CACHE_SPLIT)),
    ],
)
def test_the_model_names_the_provider_and_hidden_cache_writes_are_not_measured(auth_type, model, expected):
    request = read(jsonl(qwen_reply(auth_type=auth_type, model=model))).only
    assert (request.provider, request.evidence, request.counted) == expected


def test_a_forks_copies_stay_with_its_parent_and_repeats_are_not_read(tmp_path):
    copy = qwen_reply(1) | {"sessionId": "q2", "forkedFrom": {"sessionId": "q1"}}
    files = {
        "chats/q1.jsonl": jsonl(qwen_prompt(), qwen_reply(1)),
        "chats/q2.jsonl": jsonl(copy, qwen_reply(2) | {"sessionId": "q2"}),
        "subagents/q1/agent.jsonl": jsonl(qwen_reply(3)),
    }
    write_files(tmp_path / "runtime/projects/shop", files)
    result = read_laptop(tmp_path, QWEN_RUNTIME_DIR="~/runtime")
    assert [request.session for request in result.requests] == ["q1", "q2"]
    assert (result.sessions["q2"].forked_from, result.sessions["q2"].folder) == ("q1", FOLDER)
