import json
from decimal import Decimal

import msgspec
import pytest

from ingest.records import Billing, Counted, MarkKind
from ingest.sources.agents import AGENTS
from ingest.sources.claude_code import statusline
from tests.support.transcripts import (
    FOLDER,
    START,
    at,
    claude_reply,
    claude_row,
    digest,
    jsonl,
    parts_of,
    read,
    read_laptop,
    write_files,
)


def route(credential, provider="customEndpoint"):
    return {"type": "api-request-route", "sessionId": "s1", "provider": provider, "credential": credential}


def test_the_rows_of_one_reply_are_sent_once_with_the_final_count():
    start = claude_reply(output=9, message={"stop_reason": None})
    content = jsonl(start, start, claude_reply(output=159))
    assert bytes(parts_of(content)[0].rows).count(b"msg_1") == 1
    assert (read(content).only.output, read(content).only.counted) == (159, Counted.PROVIDER)


def test_a_reply_that_never_got_its_final_count_is_partial():
    assert read(jsonl(claude_reply(output=2, message={"stop_reason": None}))).only.counted is Counted.PARTIAL


def test_input_may_grow_between_the_rows_of_one_reply():
    assert read(jsonl(claude_reply(), claude_reply(usage={"input_tokens": 4000}))).counts == [(4000, 0, 0, 0, 100)]


@pytest.mark.parametrize("request_id", [None, ""])
def test_without_a_request_id_the_counts_tell_replies_with_one_id_apart(request_id):
    rows = [claude_reply(requestId=request_id, usage={"input_tokens": size}) for size in (10, 20, 10)]
    assert sorted(request.input for request in read(jsonl(*rows)).requests) == [10, 20]


def test_a_side_question_does_not_count_the_parent_again():
    replay = claude_reply(second=5, requestId="req_other", isSidechain=True, agentId="a1")
    assert read(jsonl(replay), jsonl(claude_reply())).only.subagent == ""


def test_a_reply_nested_in_a_progress_row_is_the_sub_agents_own():
    inner = claude_reply(2)
    progress = claude_row("progress", data={"agentId": "a1", "message": inner})
    own_file = jsonl(inner | {"isSidechain": True, "agentId": "a1"})
    assert read(jsonl(progress)).only.subagent == "a1"
    assert len(read(jsonl(progress), own_file).requests) == 1


def test_an_advisor_is_one_more_request_and_other_iterations_are_not():
    steps = [
        {"type": "message", "input_tokens": 1000, "output_tokens": 100},
        {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 7000, "output_tokens": 70},
    ]
    requests = read(jsonl(claude_reply(usage={"iterations": steps}))).requests
    assert [(r.model, r.input, r.purpose) for r in requests] == [
        ("claude-opus-4-6", 1000, ""),
        ("claude-opus-5", 7000, "advisor"),
    ]


def test_failed_calls_and_emptied_copies_are_no_requests():
    stale = {"input_tokens": 0, "cache_creation_input_tokens": 0, "cache_creation": {"ephemeral_1h_input_tokens": 900}}
    rows = claude_reply(1, message={"model": "<synthetic>"}), claude_reply(2, output=0, usage=stale)
    assert read(jsonl(*rows)).requests == []


def test_everything_that_changes_the_price_is_kept():
    usage = {
        "cache_read_input_tokens": 50,
        "cache_creation_input_tokens": 30,
        "cache_creation": {"ephemeral_1h_input_tokens": 20},
        "speed": "fast",
        "service_tier": "priority",
        "inference_geo": "us",
        "server_tool_use": {"web_search_requests": 3},
    }
    result = read(jsonl(claude_reply(usage=usage, costUSD=0.30000000000000004)))
    request = result.only
    assert result.counts == [(1000, 50, 10, 20, 100)]
    assert (request.speed, request.tier, request.geo, request.web_searches) == ("fast", "priority", "us", 3)
    assert (request.client_usd, request.branch) == (Decimal("0.3"), "main")


@pytest.mark.parametrize(
    ("served", "asked", "reply_id", "expected"),
    [
        ("claude-opus-4-6", "claude-opus-4-6[1m]", "msg_1", ("anthropic", "claude-opus-4-6")),
        (
            "claude-opus-4-5-20251101",
            "eu.anthropic.claude-opus-4-5-20251101-v1:0",
            "msg_1",
            ("bedrock", "eu.anthropic.claude-opus-4-5-20251101-v1:0"),
        ),
        ("claude-opus-4-5-20251101", "claude-opus-4-5@20251101", "msg_1", ("vertex", "claude-opus-4-5@20251101")),
        ("claude-sonnet-4-6", "us.anthropic.claude-opus-4-6-v1", "msg_1", ("bedrock", "claude-sonnet-4-6")),
        ("claude-opus-4-6", None, "msg_bdrk_01", ("bedrock", "claude-opus-4-6")),
        ("claude-opus-4-6", None, "msg_vrtx_01", ("vertex", "claude-opus-4-6")),
        ("anthropic/claude-opus-5.5", None, "gen-123", ("openrouter", "anthropic/claude-opus-5.5")),
        ("deepseek-v4-pro", None, "msg_1", ("deepseek", "deepseek-v4-pro")),
        ("house-model", None, "msg_1", ("unknown", "house-model")),
    ],
)
def test_the_biller_is_found_from_the_models_and_the_id(served, asked, reply_id, expected):
    request = read(jsonl(claude_reply(requestedModel=asked, message={"id": reply_id, "model": served}))).only
    assert (request.provider, request.model) == expected


def test_a_route_names_the_cloud_and_the_sign_in():
    result = read(jsonl(route("cloud", "foundry"), claude_reply()))
    assert (result.only.provider, result.only.evidence) == ("azure", Billing.METERED)
    assert read(jsonl(claude_reply(), route("login"))).sessions["s1"].sign_ins == (Billing.SUBSCRIPTION,)


def test_a_turn_runs_from_a_prompt_to_its_last_reply():
    rows = [
        claude_row("user", 0),
        claude_reply(1),
        claude_row("user", 2, toolUseResult="failed"),
        claude_reply(3),
        claude_row("user", 4),
        claude_row("system", 5, subtype="compact_boundary"),
        claude_row("user", 6, isCompactSummary=True),
    ]
    marks = [(mark.kind, mark.started_at, mark.ended_at) for mark in read(jsonl(*rows)).marks]
    assert marks == [(MarkKind.TURN, at(0), at(3)), (MarkKind.COMPACTION, at(5), None)]


def test_only_the_first_folder_is_sent():
    (part,) = parts_of(jsonl(claude_reply(1), claude_reply(2, cwd="/home/dev/private")))
    assert part.folder == FOLDER
    assert b"private" not in bytes(part.rows)


def test_a_branched_session_names_its_parent():
    copy = claude_reply(1, sessionId="s2", forkedFrom={"sessionId": "s1"})
    result = read(jsonl(copy, claude_reply(2, sessionId="s2")))
    assert [request.session for request in result.requests] == ["s1", "s2"]
    assert result.sessions["s2"].forked_from == "s1"


def test_appending_leaves_full_parts_the_same_and_later_parts_keep_their_context():
    rows = [route("login"), *map(claude_reply, range(4500))]
    before, after = parts_of(jsonl(*rows[:4200])), parts_of(jsonl(*rows))
    assert [bytes(part.rows) for part in before[:2]] == [bytes(part.rows) for part in after[:2]]
    assert {(r.session, r.branch, r.file_evidence) for r in digest(after[2:]).requests} == {
        ("s1", "main", Billing.SUBSCRIPTION)
    }
    assert len(digest(after).requests) == 4500


def test_files_are_found_at_any_depth_under_the_configured_folder(tmp_path):
    deep = tmp_path / "work/projects/shop/s1/subagents/workflows/run/agent-1.jsonl"
    deep.parent.mkdir(parents=True)
    deep.touch()
    deep.with_name("agent-1.meta.json").touch()
    deep.with_name("loop").symlink_to(tmp_path / "work/projects")
    assert list(AGENTS["claude-code"].find(tmp_path, {"CLAUDE_CONFIG_DIR": "~/work"})) == [deep]
    assert list(AGENTS["claude-code"].find(tmp_path, {})) == []


def test_the_status_line_gives_plan_windows_and_nothing_else():
    limits = {
        "five_hour": {"used_percentage": 33, "resets_at": at(60).timestamp()},
        "seven_day": {"used_percentage": 47},
    }
    part = statusline.reduce(json.dumps({"session_name": "SECRET", "rate_limits": limits}).encode(), START)
    assert b"SECRET" not in bytes(part.rows)
    assert [(w.window_minutes, w.used_percent, w.resets_at) for w in digest([part]).windows] == [
        (300, 33, at(60)),
        (10080, 47, None),
    ]


@pytest.mark.parametrize(
    "status", [b"", b"[]", b'{"cost": {}}', b'{"rate_limits": {"five_hour": {"used_percentage": -1}}}']
)
def test_a_status_without_a_window_gives_no_part(status):
    assert statusline.reduce(status, START) is None


def cost_state(session, input_tokens):
    return {
        "type": "cost-state",
        "sessionId": session,
        "modelUsage": {"claude-opus-4-6": {"inputTokens": input_tokens}},
    }


def test_a_fork_that_copies_only_a_summary_does_not_count_its_parents_total_again():
    compacted = claude_row("system", 2, subtype="compact_boundary")
    parent = jsonl(claude_reply(1), compacted, cost_state("s1", 1500))
    fork = jsonl(compacted | {"sessionId": "s2"}, claude_reply(9, sessionId="s2"), cost_state("s2", 2500))
    assert [(left.session, left.input) for left in read(parent, fork).remainders] == [("s1", 500)]


def test_a_fork_after_a_compaction_knows_its_parent_by_the_emptied_copy():
    compacted = claude_row("system", 2, subtype="compact_boundary")
    parent = jsonl(claude_reply(1), compacted, cost_state("s1", 1500))
    copy = claude_reply(1, output=0, usage={"input_tokens": 0}, sessionId="s2", requestSessionId="s1")
    fork = jsonl(compacted | {"sessionId": "s2"}, copy, claude_reply(9, sessionId="s2"), cost_state("s2", 2530))
    assert [(left.session, left.input) for left in read(parent, fork).remainders] == [("s1", 500), ("s2", 30)]


@pytest.mark.parametrize(
    "folder", ["Library/Application Support/Claude", "AppData/Roaming/Claude", ".config/Claude", "roaming/Claude"]
)
def test_the_desktop_apps_transcripts_are_found_and_its_audit_log_is_not(folder, tmp_path):
    task = f"{folder}/local-agent-mode-sessions/account/organisation/local_1"
    files = {
        f"{task}/.claude/projects/a/s1.jsonl": jsonl(claude_reply(1)),
        f"{task}/audit.jsonl": jsonl(claude_reply(2)),
    }
    write_files(tmp_path, files)
    assert read_laptop(tmp_path, APPDATA="~/roaming", CLAUDE_CONFIG_DIR="~/other").only.occurred_at == at(1)


def attempt(kind, model, output):
    return {"type": kind, "model": model, "input_tokens": 1000, "output_tokens": output}


@pytest.mark.parametrize("named", ["claude-opus-4-8", "claude-fable-5"])
def test_an_attempt_that_was_declined_after_some_output_is_billed_at_its_own_model(named):
    steps = [
        attempt("message", "claude-fable-5", 60),
        attempt("message", "claude-opus-5", 0),
        attempt("message", "claude-opus-4-8", 30),
        attempt("fallback_message", "claude-opus-4-8", 70),
    ]
    reply = claude_reply(usage={"iterations": steps}, message={"model": named})
    assert sorted((r.model, r.output, r.purpose) for r in read(jsonl(reply, reply)).requests) == [
        ("claude-fable-5", 60, "declined"),
        ("claude-opus-4-8", 100, ""),
    ]


def relayed(second, session="s1", request_id=None, message_id="msg_same", stop_reason="end_turn", **usage):
    message = {"id": message_id, "stop_reason": stop_reason}
    return claude_reply(second, requestId=request_id, sessionId=session, message=message, usage=usage)


def test_a_proxys_opening_estimate_gives_way_to_the_final_row_even_after_a_sync_between_them():
    opening = relayed(1, stop_reason=None, input_tokens=49_700, output_tokens=0)
    final = relayed(3, input_tokens=2000, cache_read_input_tokens=48_000)
    request = read(jsonl(opening), jsonl(opening, final)).only
    assert (request.input, request.cache_read, request.counted) == (2000, 48_000, Counted.PROVIDER)


def test_an_unfinished_reply_before_a_new_prompt_stays_a_request():
    rows = relayed(1, stop_reason=None, input_tokens=5), claude_row("user", 2), relayed(3)
    assert [request.input for request in read(jsonl(*rows)).requests] == [5, 1000]


def test_empty_opening_rows_do_not_chain_a_relays_replies_together():
    rows = [
        row
        for second in (1, 3, 5)
        for row in (relayed(second, stop_reason=None, input_tokens=0), relayed(second + 1, input_tokens=second))
    ]
    assert [request.input for request in read(jsonl(*rows)).requests] == [1, 3, 5]


@pytest.mark.parametrize("request_ids", [(None, None), ("req_a", "req_b")])
def test_one_message_id_with_equal_counts_in_two_sessions_is_two_requests(request_ids):
    first, second = relayed(1, "s1", request_ids[0]), relayed(9, "s2", request_ids[1])
    assert [request.session for request in read(jsonl(first), jsonl(second)).requests] == ["s1", "s2"]
    assert len(read(jsonl(first), jsonl(first | {"sessionId": "fork"})).requests) == 1


@pytest.mark.parametrize("message_id", ["msg_same", "msg_01" + "A" * 22])
def test_a_message_id_that_comes_with_every_request_merges_none_of_them(message_id):
    files = [
        jsonl(*(relayed(n, session, f"req_01{n:022}", message_id) for n in numbers))
        for session, numbers in (("s1", (1, 2)), ("s2", (3, 4, 5)))
    ]
    assert len(read(*files, *files).requests) == 5


def test_anthropics_own_ids_keep_their_released_key_and_a_relays_name_the_one_that_they_replace():
    message_id = "msg_01" + "A" * 22
    assert read(jsonl(relayed(1, "s1", "req_01" + "B" * 22, message_id))).only.keys == (f"response:{message_id}",)
    assert read(jsonl(relayed(1, "s1", "req_a"))).only.former_keys == ("response:msg_same",)
    assert read(jsonl(relayed(1))).only.former_keys == ("response:msg_same:1000:0:0",)


def test_a_cut_stream_is_partial_before_its_note_is_written():
    whole = claude_reply(1, message={"stop_details": None}, apiBlockIndex=0)
    cut = claude_reply(2, output=6, apiBlockIndex=0)
    assert [request.counted for request in read(jsonl(whole, cut)).requests] == [Counted.PROVIDER, Counted.PARTIAL]


def test_the_note_after_a_cut_stream_overrules_the_copy_that_was_synced_before_it():
    cut = claude_reply(output=6)
    assert read(jsonl(cut), jsonl(cut, claude_row("user", 2, ownNote=True))).only.counted is Counted.PARTIAL


def test_a_row_without_counts_a_request_id_or_a_stop_reason_is_no_request():
    assert read(jsonl(claude_reply(requestId=None, message={"stop_reason": None, "usage": {}}))).requests == []


def test_text_in_a_replys_ids_and_words_is_not_sent_from_any_of_its_rows():
    text = "the password is hunter2"
    usage, message = dict.fromkeys(("service_tier", "speed", "inference_geo"), text), {"stop_reason": text}
    later_row = claude_reply(1, usage=usage, message=message | {"model": text})
    other = claude_reply(2, requestId=text, requestedModel=text, message={"id": text})
    (part,) = parts_of(jsonl(claude_reply(1), later_row, other))
    assert (len(digest([part]).requests), b"hunter2" in bytes(part.rows)) == (2, False)


@pytest.mark.parametrize(
    ("ending", "wanted"),
    [([], (8, Counted.PARTIAL)), ([200], (200, Counted.PROVIDER)), ([5], (8, Counted.PARTIAL))],
)
def test_an_opening_count_that_falls_leaves_the_highest_as_the_lower_bound(ending, wanted):
    rows = [claude_reply(output=output, message={"stop_reason": None}) for output in (8, 3)]
    rows += [claude_reply(output=output) for output in ending]
    request = read(jsonl(*rows)).only
    assert (request.output, request.counted) == wanted
    (part,) = parts_of(jsonl(*rows[:2]))
    assert bytes(part.rows).count(b"output_tokens") == 1


def with_value(path, value):
    """A row that has only this field."""
    for name in reversed(path.split(".")):
        value = {name: value}
    return value


@pytest.mark.parametrize("text", ["the password is hunter2", "a" * 513, "a" * 300, "line\n", "a"])
def test_the_servers_quick_check_of_sent_rows_gives_the_same_as_the_allow_list(text):
    def outcome(decode, rows):
        try:
            return msgspec.json.encode(decode(msgspec.json.encode(rows)))
        except msgspec.ValidationError:
            return None

    source, usual = AGENTS["claude-code"], [with_value("message.id", "msg_1")] * 9
    paths = [path for path in source.fields if "[" not in path and "*" not in path]
    assert "message.usage.inference_geo" in paths
    for path in paths:
        rows = [*usual, with_value(path, text), *usual]
        assert outcome(source.decode_rows, rows) == outcome(msgspec.json.Decoder(list[source.row]).decode, rows), path
