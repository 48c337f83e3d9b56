"""A backup made by commit 3b40793 is restored and upgraded. make_backup.py shows what it holds."""

import json
from pathlib import Path

import pytest

from tests.support.live import Live
from tests.support.usage import usage_record
from tests.upgrade import usage

HERE = Path(__file__).parent
TOKENS = json.loads((HERE / "made-up-tokens.json").read_text())


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    live = Live(tmp_path_factory.mktemp("upgrade"))
    live.spendweb("restore", HERE / "format-1.zip")
    with live:
        yield live


def by(live, dimension, cost_type="measured", **filters):
    rows = live.spend(TOKENS["admin"], group_by=dimension, **filters)["rows"]
    return {row[dimension]: row[cost_type]["usd"] for row in rows if row[cost_type]["tokens"]}


def test_everyones_usage_is_whole_and_the_upload_that_waited_is_counted(upgraded):
    assert by(upgraded, "user") == {
        "script@example.com": "3001.2",  # With the call of a billion tokens, which the upgrade does not hold.
        "mover@example.com": "0.3",  # Its two declarations had cancelled each other.
        "charged@example.com": "0.27",  # Its billing had been unknown.
        "collector@example.com": "0.3",
        "waiting@example.com": "0.3",
        "erased@spendweb.invalid": "0.3",
    }
    assert by(upgraded, "branch", user="mover@example.com") == {"fix": "0.3"}
    assert "The rollups equal the ledger" in upgraded.manage("verify_rollups")


def test_the_recount_dates_each_growth_of_a_running_total(upgraded):
    assert by(upgraded, "month", "estimated") == {"2026-06-01": "0.3", "2026-07-01": "0.03"}


def test_spellings_of_a_remote_become_one_project_and_a_forgotten_name_works_again(upgraded):
    projects = by(upgraded, "project", user="script@example.com")
    assert sorted(projects.values()) == ["0.6", "0.6", "3000"]
    assert by(upgraded, "project", project="middle") == {"last": "0.6"}


def test_the_old_access_tokens_work_and_a_resend_doubles_nothing(upgraded):
    before = by(upgraded, "user"), by(upgraded, "user", "estimated")
    records = [*usage.RECORDS, usage_record("middle", project="middle")]
    upgraded.call("POST", "/api/v1/usage", TOKENS["script"], json={"records": records})
    upgraded.call("POST", "/api/v1/uploads?billing=subscription", TOKENS["mover"], content=usage.transcript("june"))
    for export in usage.METRICS:
        upgraded.call("POST", "/v1/metrics", TOKENS["metrics"], json=export)
    assert (by(upgraded, "user"), by(upgraded, "user", "estimated")) == before


def test_a_transcript_claims_what_the_collector_sent_before_the_upgrade(upgraded):
    upgraded.spend()
    upgraded.call(
        "POST", "/api/v1/uploads", upgraded.push_token("owner@example.com"), content=usage.transcript("collected")
    )
    people = by(upgraded, "user")
    assert (people.get("collector@example.com"), people["owner@example.com"]) == (None, "0.3")
