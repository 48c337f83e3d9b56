import json
import time
from datetime import UTC, datetime
from decimal import Decimal


def test_a_laptop_signs_in_syncs_reads_its_spend_and_is_stopped_by_its_budget(live, laptop, monkeypatch):
    email, now = "laptop@example.com", datetime.now(UTC).isoformat()
    monkeypatch.setattr("ingest.push.server.time", time)
    for name in ("SPENDWEB_URL", "SPENDWEB_TOKEN"):
        monkeypatch.delenv(name)
    transcript = laptop.write_session("laptop-1", "msg_laptop_1", "msg_laptop_2", at=now)
    assert laptop.run("login", live.url, "--token", live.push_token(email, None), "--billing", "metered").code == 0
    assert "Requests: 2 new" in laptop.run("sync", "--wait").out
    totals = json.loads(laptop.run("report", "--json").out)["totals"]
    assert Decimal(totals["measured"]["usd"]) == Decimal("0.60")

    budget = {"name": "Laptop", "meter": "usd", "limit": "0.8", "period": "last_24h", "enforce": True, "user": email}
    live.call("POST", "/api/v1/budgets", json=budget)
    assert laptop.run("check").code == 0
    laptop.write_session("laptop-1", "msg_laptop_3", at=now)
    request = {"hook_event_name": "UserPromptSubmit", "session_id": "laptop-1", "transcript_path": str(transcript)}
    reply = json.loads(laptop.run("hook", stdin=request).out)
    assert (reply["decision"], "Laptop" in reply["reason"]) == ("block", True)
    assert laptop.run("check").code == 1


def test_a_job_tags_its_usage_and_reports_its_branch(live, laptop, monkeypatch):
    monkeypatch.setattr("ingest.push.server.time", time)
    monkeypatch.setenv("SPENDWEB_URL", live.url)
    monkeypatch.setenv("SPENDWEB_TOKEN", live.push_token("job@example.com"))
    path = laptop.write_session("job-1", "msg_job_1", folder="/src/job-shop", at=datetime.now(UTC).isoformat())
    path.write_text(path.read_text().replace('"cwd"', '"gitBranch": "fix-total", "cwd"'))
    assert laptop.run("sync", "--wait", "--tag", "job=nightly").code == 0
    assert live.spend(user="job@example.com", **{"tag:job": "nightly"})["totals"]["requests"] == 1
    comment = laptop.run("report", "--branch", "fix-total", "--project", "job-shop", "--markdown").out
    assert "| Total | 1 | \\$0.30 | – | – | – |" in comment
