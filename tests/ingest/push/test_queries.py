import json
import subprocess
from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt

from ingest.push.report import show_report

FIGURES = {
    "requests": 4,
    "measured": {"usd": "1.205", "tokens": 100},
    "estimated": {"usd": "0.3", "tokens": 100},
    "subscription": {"tokens": 2_500_000, "list_value_usd": "7.5"},
    "unpriced": {"tokens": 12_000},
}
NONE = {"usd": "0", "tokens": 0}


def test_the_report_keeps_the_columns_apart_and_names_as_text(laptop, server):
    rows = [FIGURES | {"project": "[red]shop[/]:smile:\x1b[2J"}, FIGURES | {"project": "b", "measured": NONE}]
    server.replies["spend"] = {"rows": rows, "totals": FIGURES}
    lines = [" ".join(line.split()) for line in laptop.run("report", "--by", "project").out.splitlines()]
    assert "[red]shop[/]:smile: [2J 4 $1.21 ~$0.30 2.5M tokens 12.0k tokens" in lines
    assert "b 4 – ~$0.30 2.5M tokens 12.0k tokens" in lines
    assert "Subscription tokens are worth $7.50 at list prices, which was not charged." in lines


def test_the_report_asks_for_ones_own_days_in_the_organisations_zone(laptop, server, capfd):
    server.replies["me"]["time_zone"] = "Asia/Kolkata"
    server.replies["spend"] = {"rows": [], "totals": FIGURES}
    show_report(7, "day", as_json=True, now=datetime(2026, 6, 12, 19, 0, tzinfo=UTC))
    assert json.loads(capfd.readouterr().out) == server.replies["spend"]
    wanted = {"from": "2026-06-07", "to": "2026-06-13", "group_by": "day", "user": "ann@example.com"}
    assert server.calls[-1].query == wanted


def test_check_fails_when_a_budget_is_used_up(laptop, server):
    assert laptop.run("check").code == 0
    budget = {"name": "CI", "meter": "usd", "limit": "40", "used": "50", "estimated": "2", "state": "over"}
    server.replies["budgets/check"] = {"allowed": False, "reason": "CI is used up.", "budgets": [budget]}
    done = laptop.run("check", "--project", "shop")
    assert (done.code, server.calls[-1].query) == (1, {"project": "shop"})
    assert "$50.00 (~$2.00 estimated)" in done.out
    assert done.out.endswith("Blocked. CI is used up.\n")


@pytest.mark.parametrize(("status", "options", "code"), [(503, [], 0), (503, ["--fail-closed"], 1), (401, [], 1)])
def test_an_absent_server_passes_the_check_but_a_wrong_token_does_not(status, options, code, laptop, server):
    server.replies["budgets/check"] = (status, {}, {})
    done = laptop.run("check", *options)
    assert (done.code, bool(done.err)) == (code, True)


def test_an_estimate_without_a_price_is_a_dash_with_its_reason(laptop, server):
    shape = {"prefix": 15_000, "growth": 2000, "turns": 50, "output": 500, "based_on_sessions": 12}
    prices = {"known": {"usd": "1.76175"}, "new": {"usd": None, "reason": "No price."}}
    server.replies["estimate"] = lambda call: shape | prices[call.query["model"]]
    shown = laptop.run("estimate", "--model", "known", "--model", "new", "--cache", "5m", "--growth", "0").out
    assert server.calls[0].query == {"model": "known", "cache": "5m", "growth": "0", "attempts": "1"}
    assert [line.split() for line in shown.splitlines()[-3:]] == [
        ["known", "~$1.76"],
        ["new", "–"],
        ["new:", "No", "price."],
    ]
    assert "12 agent sessions" in shown


def test_an_outcome_takes_this_folders_latest_session_and_sends_it_first(laptop, server, monkeypatch):
    (shop := laptop.home / "shop/src").mkdir(parents=True)
    laptop.write_session("earlier", "msg_a", folder=shop.parent)
    laptop.write_session("latest", "msg_b", folder=shop.parent, at="2026-06-13T12:00:00.000Z")
    laptop.write_session("elsewhere", "msg_c", folder=laptop.home, at="2026-06-14T12:00:00.000Z")
    server.replies["outcomes"] = {}
    monkeypatch.chdir(shop)
    laptop.run("outcome", "SHOP-12", "--failed")
    assert [call.route for call in server.calls if "device" not in call.route] == ["uploads", "uploads/u1", "outcomes"]
    assert json.loads(server.calls[-1].body) == {"task": "SHOP-12", "solved": False, "sessions": ["latest"]}


def test_status_counts_what_waits_even_when_the_server_is_away(laptop, server):
    laptop.write_session("a", "msg_a")
    laptop.run("sync")
    laptop.write_session("b", "msg_b")
    server.replies["device"] = (503, {}, {})
    done = laptop.run("status")
    assert (done.code, done.out.splitlines()[-1].split()) == (1, ["Claude", "Code", "2", "1", "Not", "stated"])


BRANCH = FIGURES | {"project": "shop", "branch": "fix", "number": 7, "scope": "everyone", "at_least": True}


def test_a_branch_report_asks_for_the_current_branch(laptop, server, monkeypatch):
    subprocess.run(["git", "init", "-q", "--initial-branch", "fix", "shop"], check=True)
    monkeypatch.chdir("shop")
    server.replies["pull-requests/branch"] = BRANCH | {"models": [FIGURES | {"model": "opus"}]}
    lines = [" ".join(line.split()) for line in laptop.run("report", "--branch").out.splitlines()]
    assert server.calls[-1].query == {"project": "shop", "branch": "fix"}
    assert lines[0] == "Agent usage on fix (pull request 7) in shop"
    assert ("Total 4 $1.21 ~$0.30 2.5M tokens 12.0k tokens" in lines, "at least" in lines[-1]) == (True, True)
    assert json.loads(laptop.run("report", "--branch", "--json").out) == server.replies["pull-requests/branch"]


def test_in_ci_the_branch_comes_from_the_forge_and_names_stay_text_in_markdown(laptop, server, monkeypatch):
    monkeypatch.setenv("GITHUB_HEAD_REF", "fix")
    hostile = "a|b <img> [x](y) @everyone #1 *z*"
    server.replies["pull-requests/branch"] = BRANCH | {"branch": hostile, "models": [FIGURES | {"model": hostile}]}
    html = MarkdownIt().enable("table").render(laptop.run("report", "--branch", "--markdown").out)
    assert server.calls[-1].query["branch"] == "fix"
    assert html.count("a|b &lt;img&gt; [x](y) @\u200beveryone #\u200b1 *z*") == 2
    assert (html.count("<td"), ">~$0.30</td>" in html) == (12, True)


def test_a_branch_without_usage_says_so_and_whose_usage_that_is(laptop, server):
    server.replies["pull-requests/branch"] = BRANCH | {"requests": 0, "scope": "own"}
    shown = laptop.run("report", "--branch", "fix").out
    assert ("No usage has been recorded" in shown, "only your own" in shown, "$" in shown) == (True, True, False)
