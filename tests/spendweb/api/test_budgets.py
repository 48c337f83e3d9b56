from datetime import timedelta

import pytest
import redis
from django.utils import timezone

from spendweb.accounts.models import TokenScope
from spendweb.audit.models import Entry
from spendweb.budgets.models import Budget
from tests.factories import bearer, person
from tests.support.budgeting import channel, spend, team_of

pytestmark = pytest.mark.django_db
CAP = {"name": "Cap", "meter": "usd", "limit": "10", "period": "last_24h", "enforce": True}


@pytest.fixture
def call(client):
    admin = bearer(person("admin@example.com", "admin"))

    def send(method, path="", body="", headers=admin):
        return getattr(client, method)(f"/api/v1/budgets{path}", body, content_type="application/json", headers=headers)

    return send


def test_the_check_gives_figures_as_decimal_strings_and_an_override_opens_it(call):
    ann = person()
    spend(ann, "10.125", timezone.now())
    spend(ann, "1", timezone.now(), client_usd_is_exact=False)
    pk = call("post", body=CAP | {"user": "Ann@Example.com"}).json()["id"]

    def check():
        return call("get", "/check?project=unknown&session=unknown", headers=bearer(ann)).json()

    (cap,) = check()["budgets"]
    assert [cap[name] for name in ("limit", "used", "measured", "estimated", "uncovered_tokens", "state")] == [
        *("10", "11.125", "10.125", "1", 0, "over")
    ]
    assert not check()["allowed"] and check()["frees_at"]
    assert call("post", f"/{pk}/lift", {"until": timezone.now() + timedelta(hours=1)}).status_code == 201
    assert (check()["allowed"], check()["reason"]) == (True, None)
    assert call("delete", f"/{pk}/lift").status_code == 204
    assert not check()["allowed"]


def test_a_budget_is_added_changed_listed_and_deleted_with_an_audit_trail(call):
    team_of(person())
    channel()
    added = call("post", body=CAP | {"team": "shop", "channels": ["Alerts"], "thresholds": [100, 50, 50]}).json()
    assert (added["scope"], added["team"], added["thresholds"]) == ("team", "Shop", [50, 100])
    changed = call("patch", f"/{added['id']}", {"limit": "20.5", "scope": "each_person"}).json()
    assert changed == added | {"limit": "20.5", "scope": "each_person", "team": None}
    assert changed["channels"] == ["Alerts"]
    assert call("get").json() == [changed]
    assert call("delete", f"/{added['id']}").status_code == 204
    assert call("get", f"/{added['id']}").status_code == 404
    entries = Entry.objects.filter(area="budgets").order_by("pk")
    assert [(e.action, e.before and e.before["limit"], e.after and e.after["limit"]) for e in entries] == [
        ("add", None, "10"),
        ("change", "10", "20.5"),
        ("delete", "20.5", None),
    ]


@pytest.mark.parametrize(
    "fault",
    [
        *({"limit": limit} for limit in ("0", "-1", "NaN", "1e400", "0.00001", None, [])),
        {"limit": "1.5", "meter": "tokens"},
        {"name": "a\0b"},
        {"period": "year"},
        {"person": "ann@example.com"},
        *({"user": user} for user in ("nobody@example.com", "", "a\0b", {})),
        {"team": "Shop", "user": "ann@example.com"},
        {"team": None, "scope": "team"},
        {"project": "unknown"},
        {"thresholds": [0]},
        {"channels": ["unknown"]},
        {"without_cache_reads": True},
        *(
            {"filters": bad}
            for bad in ("x", {"day": "1"}, {"team": "Shop"}, {"model": []}, {"cost_centre": "None such"})
        ),
    ],
)
def test_a_bad_budget_is_refused_by_the_name_of_its_field(call, fault):
    team_of(person())
    reply = call("post", body=CAP | fault)
    assert reply.status_code == 400
    assert reply.json()["detail"].startswith(next(iter(fault)))
    assert not Budget.objects.exists()


def test_only_admins_manage_budgets(call):
    pk = call("post", body=CAP).json()["id"]
    lead = bearer(person("lead@example.com", "lead"))
    calls = [("get", ""), ("post", ""), ("patch", f"/{pk}"), ("delete", f"/{pk}"), ("post", f"/{pk}/lift")]
    assert {call(method, path, headers=lead).status_code for method, path in calls} == {403}


def test_a_nul_in_the_check_is_a_clear_error(call):
    assert call("get", "/check?session=a%00b").status_code == 400


def test_a_budget_is_scoped_by_a_tag_and_the_check_takes_the_callers_tags(call):
    ann = person()
    spend(ann, 10, timezone.now(), tags=(("customer", "north"),))
    assert call("post", body=CAP | {"filters": {"tag:Customer": "north"}}).json()["filters"] == {
        "tag:customer": ["north"]
    }
    answers = [call("get", f"/check?tag:customer={name}", headers=bearer(ann)).json() for name in ("north", "south")]
    assert [answer["allowed"] for answer in answers] == [False, True]


def test_a_send_only_token_learns_only_whether_it_is_blocked(call):
    ann = person()
    spend(ann, "12.34", timezone.now())
    call("post", body=CAP | {"name": "Secret name", "user": ann.email})
    reply = call("get", "/check", headers=bearer(ann, scope=TokenScope.SEND))
    assert (reply.json()["allowed"], reply.json()["budgets"], reply.json()["frees_at"]) == (False, [], None)
    assert "Secret" not in reply.text and "12.34" not in reply.text and "$" not in reply.text


def test_the_check_never_calls_redis(call, monkeypatch):
    call("post", body=CAP)
    monkeypatch.setattr(redis.Redis, "execute_command", lambda *_, **__: pytest.fail("It called Redis."))
    assert call("get", "/check?agent=codex&session=s&project=p").json()["allowed"]


def test_only_a_collector_asks_about_someone_else_and_it_gets_no_figure(call):
    ann, collector = person(), bearer(person("gateway@example.com", is_bot=True), is_collector=True)
    spend(ann, 10, timezone.now())
    call("post", body=CAP | {"user": ann.email})
    replies = [
        call("get", f"/check?user={email}", headers=collector).json() for email in (ann.email, "new@example.com")
    ]
    assert [(reply["allowed"], reply["budgets"]) for reply in replies] == [(False, []), (True, [])]
    assert call("get", f"/check?user={ann.email}").status_code == 403
