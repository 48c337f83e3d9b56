from decimal import Decimal

from ingest.records import Billing
from ingest.sources import bundle
from tests.support.transcripts import (
    FOLDER,
    START,
    at,
    counts,
    digest,
    laptop_parts,
    read_laptop,
    write_database,
)


def session(input_tokens, key="20260415_1", updated="2026-04-15 10:00:09", **columns):
    row = {"id": key, "name": "SECRET", "working_dir": FOLDER, "created_at": "2026-04-15 10:00:00"}
    row |= {"updated_at": updated, "provider_name": "anthropic", "input_tokens": 7}
    model = {"model_name": "claude-sonnet-4-6", "request_params": "SECRET"}
    return row | {"model_config_json": model, "accumulated_input_tokens": input_tokens, **columns}


def call(number, **columns):
    row = {"id": number, "session_id": "20260415_1", "created_timestamp": int(START.timestamp()) + 86_400}
    return row | {"model": "claude-sonnet-4-6", "input_tokens": 1000, "output_tokens": 0, **columns}


def write(home, first_message=START, **tables):
    message = {"session_id": "20260415_1", "content_json": "SECRET", "created_timestamp": first_message.timestamp()}
    write_database(home / ".local/share/goose/sessions/sessions.db", messages=[message], **tables)


def test_an_imported_session_counts_only_the_calls_that_goose_made(tmp_path):
    write(tmp_path, first_message=at(-3600), sessions=[session(6000)], usage_ledger=[call(1)])
    result = read_laptop(tmp_path)
    assert (result.only.input, result.remainders) == (1000, [])


def test_a_session_that_runs_another_agent_is_left_to_that_agent_s_files(tmp_path):
    write(tmp_path, sessions=[session(6000, provider_name="claude-code")], usage_ledger=[call(1)])
    result = read_laptop(tmp_path)
    assert (result.requests, result.remainders) == ([], [])


def test_a_session_from_before_the_ledger_counts_its_total(tmp_path):
    write(tmp_path, sessions=[session(5000, accumulated_cache_read_tokens=3000, accumulated_output_tokens=9)])
    (left,) = read_laptop(tmp_path).remainders
    assert (counts(left), left.model, left.occurred_at) == ((2000, 3000, 0, 0, 9), "claude-sonnet-4-6", at(9))
    assert b"SECRET" not in b"".join(bundle.write(laptop_parts(tmp_path)))


def test_a_sum_that_is_carried_forward_is_not_counted_again_and_keeps_its_day(tmp_path):
    write(tmp_path, sessions=[session(5000)])
    earlier = laptop_parts(tmp_path)
    ledger = [call(1, model=None, input_tokens=5000, cost_source="carried_forward"), call(2)]
    write(tmp_path, sessions=[session(6000, updated="2026-04-16T10:00:00Z")], usage_ledger=ledger)
    result = digest(earlier + laptop_parts(tmp_path))
    assert (result.only.input, [(left.input, left.occurred_at) for left in result.remainders]) == (
        1000,
        [(5000, at(9))],
    )


def test_only_a_cost_that_the_provider_reported_is_exact(tmp_path):
    ledger = [
        call(1, cost=0.25, cost_source="provider_reported"),
        call(2, cost=0.5, cost_source="estimated", is_compaction=1),
    ]
    write(tmp_path, sessions=[session(2000, provider_name="openrouter")], usage_ledger=ledger)
    result = read_laptop(tmp_path)
    assert [(r.client_usd, r.client_usd_is_exact, r.purpose, r.evidence) for r in result.requests] == [
        (Decimal("0.25"), True, "", Billing.METERED),
        (Decimal("0.5"), False, "compaction", Billing.METERED),
    ]
    assert result.remainders == []
    assert all(key.startswith("~") for request in result.requests for key in request.keys)
