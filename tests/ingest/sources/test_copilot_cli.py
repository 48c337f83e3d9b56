import pytest

from ingest.records import Billing
from tests.support.transcripts import (
    FOLDER,
    at,
    copilot_event,
    copilot_reply,
    copilot_start,
    counts,
    jsonl,
    read,
    read_laptop,
    stamp,
    write_database,
    write_files,
)


def shutdown(second, times):
    usage = {
        "inputTokens": 1000 * times,
        "cacheReadTokens": 600 * times,
        "cacheWriteTokens": 300 * times,
        "outputTokens": 50 * times,
    }
    return copilot_event(
        "session.shutdown", second, modelMetrics={"claude-sonnet-4.6": {"usage": usage, "requests": {"cost": times}}}
    )


def test_an_early_release_gives_its_last_shutdown_total_once():
    result = read(
        jsonl(copilot_start(), copilot_event("assistant.message", outputTokens=50), shutdown(5, 1), shutdown(9, 2))
    )
    (remainder,) = result.remainders
    assert (result.requests, counts(remainder)) == ([], (200, 1200, 600, 0, 100))
    assert (remainder.provider, remainder.evidence) == ("github-copilot", Billing.SUBSCRIPTION)


@pytest.mark.parametrize(
    ("own_key", "expected"), [(True, ("openai", Billing.METERED)), (False, ("github-copilot", Billing.SUBSCRIPTION))]
)
def test_an_own_key_is_billed_by_its_provider(own_key, expected):
    request = read(jsonl(copilot_start(), copilot_reply(isByok=own_key, providerType="openai"))).only
    assert (request.provider, request.evidence) == expected


def total(second, input_tokens):
    return copilot_event("session.shutdown", second, modelMetrics={"gpt-5.5": {"usage": {"inputTokens": input_tokens}}})


def test_an_early_total_that_falls_has_restarted_with_the_resume():
    runs = total(1, 900), total(2, 200), total(3, 200), total(4, 50)
    assert [left.input for left in read(jsonl(copilot_start(), *runs)).remainders] == [1150]


def test_the_totals_of_a_release_that_records_its_calls_never_add_up():
    assert read(jsonl(copilot_start(), copilot_reply(), total(2, 1000), total(3, 400))).remainders == []


def compaction(second, **used):
    return copilot_event("session.compaction_complete", second, success=True, compactionTokensUsed=used)


@pytest.mark.parametrize(
    "used",
    [
        {"inputTokens": 900, "cacheReadTokens": 800, "outputTokens": 25, "model": "claude-sonnet-4.6"},
        {"input": 900, "cachedInput": 800, "output": 25},
    ],
)
def test_a_compactions_call_is_added_to_a_total_that_leaves_it_out(used):
    model = copilot_event("session.model_change", newModel="claude-sonnet-4.6")
    result = read(jsonl(copilot_start(), model, compaction(3, **used), shutdown(5, 1)))
    request = result.only
    assert (counts(request), request.model, request.purpose) == (
        (100, 800, 0, 0, 25),
        "claude-sonnet-4.6",
        "compaction",
    )
    assert list(map(counts, result.remainders)) == [(100, 600, 300, 0, 50)]


def write_store(home, *calls):
    call = {"session_id": "c1", "model": "gpt-5.5", "input_tokens": 1000, "output_tokens": 100}
    sessions = [{"id": "c1", "cwd": FOLDER, "branch": "main", "summary": "SECRET"}]
    rows = [call | {"created_at": stamp(number)} | fields for number, fields in enumerate(calls, 1)]
    write_database(home / ".copilot/session-store.db", sessions=sessions, assistant_usage_events=rows)


def test_a_session_without_a_shutdown_is_read_from_the_session_store(tmp_path):
    write_store(tmp_path, {"request_multiplier": 1.0, "cache_read_tokens": 600, "created_at": "2026-04-15 10:00:07"})
    result = read_laptop(tmp_path)
    request = result.only
    assert (counts(request), request.evidence, request.occurred_at) == (
        (400, 600, 0, 0, 100),
        Billing.SUBSCRIPTION,
        at(7),
    )
    assert (result.sessions["c1"].folder, request.branch) == (FOLDER, "main")
    assert "SECRET" not in repr(result)


def test_a_call_in_the_store_a_usage_record_a_compaction_and_the_total_is_counted_once(tmp_path):
    write_store(tmp_path, {}, {"initiator": "compaction"})
    records = (copilot_reply(number, isByok=True, providerType="azure") for number in (1, 2))
    events = copilot_start(), *records, compaction(2, inputTokens=1000, outputTokens=100), total(5, 2000)
    write_files(tmp_path, {".copilot/session-state/c1/events.jsonl": jsonl(*events)})
    result = read_laptop(tmp_path)
    assert ([request.provider for request in result.requests], result.remainders) == (["azure", "azure"], [])
