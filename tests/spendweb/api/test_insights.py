from decimal import Decimal

import pytest

from ingest.records import Billing
from spendweb.insights.models import Attempt
from spendweb.insights.refresh import refresh
from tests.factories import JUNE, bearer, person
from tests.support.pricing import load_book
from tests.support.studied import change_organisation, lead, people, session

WORKED = {"prefix": 15_000, "growth": 2_000, "output": 500, "turns": 50, "on": "2026-06-12"}
SONNET, OPUS, HAIKU = "claude-sonnet-4-6", "claude-opus-4-8", "claude-haiku-4-5"


@pytest.fixture(autouse=True)
def prices(db):
    load_book("anthropic")


def estimate(client, user=None, **query):
    return client.get("/api/v1/estimate", {"model": SONNET} | query, headers=bearer(user or person()))


def post(client, user=None, **body):
    body = {"task": "shop#1", "solved": True, "sessions": ["s1"]} | body
    return client.post("/api/v1/outcomes", body, "application/json", headers=bearer(user or person()))


def scores(client, user=None, **query):
    query = {"from": "2026-06-01", "to": "2026-06-30"} | query
    return client.get("/api/v1/outcomes", query, headers=bearer(user or lead())).json()


def attempt(client, task, solved, model=SONNET, user=None, **fields):
    """A million input tokens, so it costs the model's input rate: 1, 3 or 5."""
    key = f"s{Attempt.objects.count()}"
    session({"input": 1_000_000}, key=key, model=model, user=user, **fields)
    assert post(client, user, task=task, solved=solved, sessions=[key]).status_code == 200


def steady(turns, **options):
    session(*({"input": 10_000 + 1_000 * turn, "output": 300} for turn in range(1, turns + 1)), **options)


def test_the_worked_sessions_cost_what_was_worked_out(client):
    load_book("anthropic", "google", "openai")
    cases = [
        (SONNET, 50, "none", "10.275"),
        (SONNET, 50, "5m", "1.76175"),
        (OPUS, 100, "1h", "9.0925"),
        ("gemini-3.1-pro-preview", 100, "none", "27.152"),
        ("gpt-5.5", 150, "none", "159.255"),
        ("gpt-5.5", 50, "5m", "2.9175"),  # No charge to write: 115K × 5, 3.185M × 0.50 and 25K × 30.
        ("gpt-5.5", 50, "1h", None),
    ]
    for model, turns, cache, usd in cases:
        assert estimate(client, **WORKED | {"model": model, "turns": turns, "cache": cache}).json()["usd"] == usd
    assert estimate(client, **WORKED | {"model": "gpt-5.5", "turns": 150}).json()["dearer_from_turn"] == 129


def test_attempts_multiply(client):
    reply = estimate(client, **WORKED, cache="none", attempts=4).json()
    assert (reply["usd"], reply["prompt_tokens"], reply["based_on_sessions"]) == ("41.1", 13_200_000, None)


def test_an_unknown_model_has_a_reason_and_no_price(client):
    reply = estimate(client, **WORKED, model="acme-1").json()
    assert (reply["usd"], reply["reason"], reply["turns"]) == (None, "The model has no price", 50)


def test_bad_estimates_are_refused_by_name(client):
    bad = {"turns": 5001, "prefix": -1, "growth": "1e99", "cache": "2h", "on": "9999-12-31", "model": "a\0", "turn": 3}
    for name, value in bad.items():
        reply = estimate(client, **WORKED | {name: value})
        assert reply.status_code == 400
        assert name in reply.json()["detail"] or "Dates" in reply.json()["detail"]


def test_what_is_left_out_comes_from_ones_own_history(client):
    assert "Give prefix, growth, output" in estimate(client, turns=5).json()["detail"]
    for turns in (3, 4, 5, 9, 20):
        steady(turns, key=f"s{turns}")
    steady(30, user=lead())
    refresh()
    reply = estimate(client, output=0).json()
    assert [reply[name] for name in ("prefix", "growth", "turns", "output")] == [10_000, 1_000, 9, 0]
    assert reply["based_on_sessions"] == 5


def test_a_projects_history_follows_roles_and_hidden_people(client):
    *four, fifth = people(5)
    for user in four:
        steady(3, user=user)
    refresh()
    assert estimate(client, lead(), project="shop").json()["based_on_sessions"] == 4
    assert estimate(client, four[0], project="shop").json()["based_on_sessions"] == 1
    assert "no usage" in estimate(client, fifth, project="shop").json()["detail"]
    change_organisation(people_visible=False)
    assert estimate(client, lead(), project="shop").status_code == 400
    steady(3, user=fifth)
    refresh()
    assert estimate(client, lead(), project="shop").json()["based_on_sessions"] == 5


def test_failed_attempts_are_paid_for_by_the_solved_tasks(client):
    for task, solved in (("a", False), ("A ", True), ("b", False)):
        attempt(client, task, solved)
    for task in "ab":
        attempt(client, task, True, OPUS)
    attempt(client, "a", False, HAIKU)
    rows = scores(client)["rows"]
    assert [(row["name"], row["per_solved"], row["solve_rate"], row["on_frontier"]) for row in rows] == [
        (OPUS, "5", 1, True),
        (SONNET, "9", 0.5, False),
        (HAIKU, None, 0, False),
    ]
    assert rows[1]["solve_rate_interval"] == pytest.approx([0.0945, 0.9055], abs=1e-4)
    assert rows[2]["solve_rate_interval"] == pytest.approx([0, 0.7935], abs=1e-4)
    (project,) = scores(client, group_by="project")["rows"]
    assert (project["name"], project["per_solved"], project["attempts"]) == ("shop", "10", 6)


def test_tasks_solved_on_a_plan_do_not_make_metered_ones_cheaper(client):
    attempt(client, "a", True)
    attempt(client, "b", True, declared=Billing.SUBSCRIPTION)
    assert [(row["unit"], row["per_solved"]) for row in scores(client)["rows"]] == [("usd", "3"), ("tokens", "1000000")]


def test_a_task_brings_along_its_attempts_from_before_the_range(client):
    attempt(client, "a", False)
    attempt(client, "a", True, pause=3 * 24 * 60)
    assert scores(client, **{"from": "2026-06-14"})["rows"][0]["per_solved"] == "6"
    assert scores(client, to="2026-06-13")["rows"] == []


def test_a_session_with_two_tasks_is_paid_for_once_and_an_outcome_can_be_corrected(client):
    attempt(client, "a", True)
    post(client, task="b", solved=False, sessions=["s0"])
    post(client, task="B", solved=True, sessions=["s0"])
    (row,) = scores(client)["rows"]
    assert (row["attempts"], Decimal(row["per_solved"])) == (2, Decimal("1.5"))


def test_only_its_owner_or_an_admin_records_a_sessions_outcome(client):
    session({"input": 5})
    admin = person("admin@example.com", "admin")
    assert [post(client, user).status_code for user in (*people(1), lead(), admin)] == [400, 400, 200]
    assert Attempt.objects.get().user == person()
    change_organisation(people_visible=False)
    assert post(client, admin).status_code == 400


def test_bad_outcomes_are_refused_whole(client):
    session({"input": 5})
    for bad in ({"task": " "}, {"task": "a\0"}, {"task": "x" * 201}, {"solved": None}, {"sessions": ["s1", "typo"]}):
        reply = post(client, **bad)
        assert (reply.status_code, reply.json()["detail"].split(":")[0]) == (400, *bad)
    assert not Attempt.objects.exists()


def test_an_outcome_may_overtake_its_usage(client):
    usage = {"id": "1", "at": JUNE, "provider": "anthropic", "model": SONNET, "counted_by": "provider", "session": "s1"}
    body = {"records": [usage | {"tokens": {"input": 1}}]}
    client.post("/api/v1/usage", body, "application/json", headers=bearer(person()))
    assert post(client).json()["awaiting_usage"] == ["s1"]


def test_scores_leave_out_hidden_people(client):
    change_organisation(people_visible=False)
    users = people(5)
    for user in users:
        attempt(client, user.email, True, user=user)
    assert scores(client)["rows"] == [] and scores(client)["withheld"]
    assert scores(client, users[0])["rows"][0]["tasks"] == 1


def test_a_task_with_unpriced_usage_costs_at_least_its_priced_part_and_is_not_ranked(client):
    session({"input": 1_000_000, "model": HAIKU}, {"input": 900_000, "model": "acme-1"}, key="mixed")
    post(client, task="a", sessions=["mixed"])
    attempt(client, "b", True)
    rows = [(row["name"], row["per_solved"], row["at_least"], row["on_frontier"]) for row in scores(client)["rows"]]
    assert rows == [(SONNET, "3", False, True), (HAIKU, "1", True, False)]


def test_a_prompt_that_the_model_would_refuse_is_priced_with_a_warning(client):
    assert estimate(client, **WORKED, model=HAIKU).json()["warning"] is None
    reply = estimate(client, **WORKED | {"turns": 100}, model=HAIKU).json()
    assert reply["usd"] and "up to 200,000 tokens, and this one passes that on turn 93" in reply["warning"]
