from decimal import Decimal

import pytest

from ingest.records import Billing, Counted
from ingest.sources.agents import AGENTS
from tests.support.transcripts import jsonl, pi_reply, pi_start, read, read_laptop, stamp, write_files

USAGE = {"input": 10, "output": 1}


def test_a_failed_stream_is_partial_and_a_refusal_is_nothing():
    rows = pi_reply(1, stopReason="error"), pi_reply(2, stopReason="error", usage={"input": 0, "output": 0})
    assert read(jsonl(pi_start(), *rows)).only.counted is Counted.PARTIAL


def test_a_summary_takes_the_model_before_it_and_cache_warming_names_its_own():
    summary = {"type": "compaction", "id": "a", "timestamp": stamp(2), "usage": USAGE}
    warming = {
        "type": "usage",
        "id": "b",
        "timestamp": stamp(3),
        "kind": "cache_warm",
        "provider": "openai",
        "model": "gpt-5.5",
        "usage": USAGE,
    }
    requests = read(jsonl(pi_start(), pi_reply(), summary, warming)).requests[1:]
    assert [(r.model, r.purpose) for r in requests] == [("claude-opus-4-6", "compaction"), ("gpt-5.5", "warm_up")]


def test_a_tools_own_usage_counts_under_no_guessed_model():
    result = {"type": "message", "id": "a", "timestamp": stamp(2), "message": {"role": "toolResult", "usage": USAGE}}
    assert read(jsonl(pi_start(), pi_reply(), result)).requests[1].model == "unknown"


def test_details_in_another_extensions_shape_are_passed_over_quietly():
    message = {"role": "toolResult", "details": {"results": ["usage"] * 40}}
    result = read(jsonl(pi_start(), {"type": "message", "timestamp": stamp(1), "message": message}))
    assert (result.requests, result.skipped) == ([], {})


def test_a_local_servers_short_ids_do_not_merge_calls():
    content = jsonl(pi_start(), pi_reply(1, responseId="chatcmpl-7"), pi_reply(2, responseId="chatcmpl-7"))
    assert len(read(content, content).requests) == 2


@pytest.mark.parametrize(
    ("cost", "expected"),
    [({"total": 0}, (None, False)), ({"total": 0.043228499999999996}, (Decimal("0.0432285"), False)),
     ({"total": 0.5, "totalFromProvider": True}, (Decimal("0.5"), True))],
)  # fmt: skip
def test_the_clients_cost_is_exact_only_from_the_provider_and_zero_is_no_figure(cost, expected):
    request = read(jsonl(pi_start(), pi_reply(usage=USAGE | {"cost": cost}))).only
    assert (request.client_usd, request.client_usd_is_exact) == expected


@pytest.mark.parametrize(
    ("name", "provider", "evidence"),
    [("openai-codex", "openai", Billing.SUBSCRIPTION), ("anthropic", "anthropic", Billing.UNKNOWN),
     ("amazon-bedrock", "bedrock", Billing.METERED), ("acme", "acme", Billing.UNKNOWN)],
)  # fmt: skip
def test_the_provider_shows_the_biller_and_sometimes_the_sign_in(name, provider, evidence):
    request = read(jsonl(pi_start(), pi_reply(provider=name))).only
    assert (request.provider, request.evidence) == (provider, evidence)


def test_derived_copies_of_sub_agents_are_not_found(tmp_path):
    folder = tmp_path / ".pi/agent/sessions/shop"
    (folder / "subagent-artifacts").mkdir(parents=True)
    (folder / "subagent-artifacts/a_transcript.jsonl").touch()
    (folder / "a.jsonl").touch()
    assert list(AGENTS["pi"].find(tmp_path, {})) == [folder / "a.jsonl"]


def subagent_result(*results):
    message = {"role": "toolResult", "usage": {"input": 5000, "output": 500}, "details": {"results": list(results)}}
    return {"type": "message", "id": "sum", "parentId": None, "timestamp": stamp(5), "message": message}


def test_the_sum_of_sub_agents_with_files_of_their_own_is_no_request_and_replaces_the_stored_one():
    with_file = {"sessionFile": "/home/dev/child.jsonl", "usage": {"input": 5000, "output": 500, "cost": 0.1}}
    stored = read(jsonl(pi_start(), subagent_result())).only
    assert read(jsonl(pi_start(), pi_reply(), subagent_result(with_file))).only.former_keys == stored.keys


def test_a_sub_agent_without_a_file_is_counted_from_its_own_sum():
    with_file = {"sessionFile": "/home/dev/child.jsonl", "usage": {"input": 3000, "output": 300}}
    without = {"agent": "scout", "model": "claude-haiku-4-5", "usage": {"input": 2000, "output": 200, "cost": 0.1}}
    request = read(jsonl(pi_start(), subagent_result(with_file, without))).only
    assert (request.input, request.model, request.subagent, request.summed) == (2000, "claude-haiku-4-5", "scout", True)


def test_sessions_are_found_in_the_folder_from_the_settings_and_in_tades(tmp_path):
    folders = (".pi/agent/sessions/a", "elsewhere", ".tade/orchestrator/sessions")
    write_files(tmp_path, {f"{folder}/s.jsonl": jsonl(pi_start(), pi_reply(n)) for n, folder in enumerate(folders)})
    write_files(tmp_path, {".pi/agent/settings.json": {"sessionDir": "~/elsewhere"}})
    assert len(read_laptop(tmp_path).requests) == 3
