from datetime import date

import pytest
from django.test import Client
from django.utils import timezone

from spendweb.accounts import memberships, tokens
from tests.factories import bearer, person
from tests.support.seats import hide_people


@pytest.fixture
def call(db):
    client = Client(headers=bearer(person("root@example.com", "admin")))
    return lambda method, route, **body: getattr(client, method)(
        f"/api/v1/{route}", body or None, content_type="application/json"
    )


def test_a_joiner_and_a_leaver_are_scripted(call):
    call("post", "teams", name="Web")
    assert call("post", "people", email="Ann@example.com", name="Ann", role="finance", team="web").status_code == 201
    assert call("post", "people", email="ann@example.com").status_code == 409
    secret = call("post", "tokens", email="ann@example.com").json()["token"]
    assert call("get", "teams").json()["rows"][0]["members"] == 1
    assert call("delete", "people/ann@example.com").status_code == 204
    assert tokens.authenticate(secret, timezone.now()) is None
    assert call("get", "people").json()["rows"][0] == {
        "email": "ann@example.com",
        "other_emails": [],
        "name": "Ann",
        "role": "finance",
        "bot": False,
        "active": False,
        "team": "Web",
    }
    assert call("patch", "people/ann@example.com", active=True, team=None).json()["active"]


def test_a_deactivated_team_keeps_its_past(call):
    team_id = call("post", "teams", name="Web").json()["id"]
    call("post", "people", email="ann@example.com", team="Web")
    assert call("delete", f"teams/{team_id}").status_code == 204
    assert call("get", "teams").json()["rows"] == [{"id": team_id, "name": "Web", "active": False, "members": 0}]
    assert memberships.during(date(2026, 1, 1)).get().team_id == team_id


def test_tokens_are_listed_without_secrets_or_hidden_times_and_revoked(call):
    made = call("post", "tokens", email="ann@example.com", name="Laptop").json()
    listed = call("get", "tokens?email=ann@example.com")
    (row,) = listed.json()["rows"]
    assert (row["id"], row["name"], bool(row["created_at"])) == (made["id"], "Laptop", True)
    assert made["token"] not in listed.text
    hide_people()
    assert call("get", "tokens?email=ann@example.com").json()["rows"][0]["created_at"] is None
    assert call("delete", f"tokens/{made['id']}").status_code == 204
    assert [row["email"] for row in call("get", "tokens").json()["rows"]] == ["root@example.com"]


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "cause"),
    [
        ("post", "people", {"email": "bob@example.com", "team": "Nowhere"}, 400, "no such team"),
        ("post", "people", {"email": "bob@example.com", "invite": True}, 400, "sends no email"),
        ("patch", "people/root@example.com", {"rol": "lead"}, 400, "No such field"),
        ("patch", "people/root@example.com", {"team": None, "team_from": "0001-01-01"}, 400, "1970"),
        ("delete", "people/root@example.com", {}, 400, "last admin"),
        ("delete", "people/bob@example.com", {}, 404, "Nobody has"),
    ],
)
def test_a_bad_call_names_its_cause_and_changes_nothing(call, method, route, body, status, cause):
    reply = call(method, route, **body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)
    assert len(call("get", "people").json()["rows"]) == 1
