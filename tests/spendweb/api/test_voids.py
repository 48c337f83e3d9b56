from decimal import Decimal

import pytest

from ingest.ledger import exclusion, rollups
from ingest.ledger.models import Request
from ingest.records import Billing, Channel, SessionTotal
from ingest.uploads.recount import start_recount
from spendweb.accounts.models import Organisation
from spendweb.audit.models import Entry
from spendweb.budgets.models import Alert
from spendweb.jobs.ledger import alert_held
from tests.factories import JUNE, bearer, finish_jobs, observation, person, record, sonnet_card
from tests.support.usage import usage_record

BILLION = {"input": 10**9}


class Api:
    def __init__(self, client):
        self.client = client
        self.admin = bearer(person("root@example.com", "admin"))
        self.ann = bearer(person(), billing="metered")

    def post(self, path, body, headers=None):
        return self.client.post(f"/api/v1/{path}", body, "application/json", headers=headers or self.admin)

    def send(self, *records, headers=None):
        """Returns the receipt."""
        reply = self.post("usage", {"records": records}, headers or self.ann)
        assert reply.status_code == 202, reply.json()
        finish_jobs()
        return self.client.get(f"/api/v1/uploads/{reply.json()['id']}", headers=self.admin).json()

    def void(self, **filters):
        reply = self.post("voids", {"reason": "A test run", **filters})
        assert reply.status_code == 201, reply.json()
        return reply.json()["id"]

    def undo(self, pk):
        assert self.client.delete(f"/api/v1/voids/{pk}", headers=self.admin).status_code == 204

    def report(self, **query):
        finish_jobs()
        return self.client.get(
            "/api/v1/spend", {"from": "2026-01-01", "to": "2026-12-31"} | query, headers=self.admin
        ).json()

    def usd(self, cost_type="measured"):
        return Decimal(self.report()["totals"][cost_type]["usd"])


@pytest.fixture
def api(db, client):
    sonnet_card()
    yield Api(client)
    assert set(rollups.verify().values()) == {0}


def test_a_voided_upload_stays_out_through_resends_and_recounts_and_can_be_put_back(api):
    good, wrong = usage_record("good"), [usage_record(str(number)) for number in range(10)]
    api.send(good)
    upload = api.send(good, *wrong)["id"]
    links = set(Request.objects.values_list("pk", flat=True))
    preview = api.post("voids/preview", {"upload": upload}).json()
    assert (preview["requests"], preview["measured"]["usd"], api.usd()) == (10, "3", Decimal("3.3"))

    void = api.void(upload=upload)
    assert api.usd() == Decimal("0.3")
    assert api.send(*wrong, usage_record("1", revision=1), usage_record("new"))["new"] == 1
    start_recount(["usage"])
    assert api.usd() == Decimal("0.6")

    api.undo(void)
    assert api.usd() == Decimal("3.6")
    assert links < set(Request.objects.values_list("pk", flat=True))
    assert list(Entry.objects.filter(area="usage").order_by("pk").values_list("action", flat=True)) == [
        "void",
        "undo void",
    ]
    (listed,) = api.client.get("/api/v1/voids", headers=api.admin).json()["voids"]
    assert (listed["id"], listed["upload"], listed["undone_at"] is None) == (void, upload, False)


@pytest.mark.parametrize(
    "filters",
    [
        {"user": "BOB@example.com"},
        {"session": "night"},
        {"agent": "batch"},
        {"model": "acme-1"},
        {"from": "2026-06-13", "to": "2026-06-13"},
        {"token": None},
    ],
)
def test_each_filter_voids_only_what_it_names(api, filters):
    bob = person("bob@example.com")
    api.send(usage_record("kept"))
    wrong = usage_record("wrong", session="night", agent="batch", model="acme-1", at="2026-06-13T23:59:59Z")
    api.send(wrong, headers=bearer(bob))
    api.void(**({"token": bob.tokens.get().pk} if "token" in filters else filters))
    assert [row["user"] for row in api.report(group_by="user")["rows"]] == ["ann@example.com"]


def test_a_void_covers_what_matches_now_in_steps_and_overlapping_voids_are_undone_apart(api, monkeypatch):
    monkeypatch.setattr(exclusion, "STEP_REQUESTS", 2)
    api.send(*(usage_record(str(number)) for number in range(5)))
    first = api.void(user="ann@example.com")
    api.send(usage_record("later"))
    assert api.usd() == Decimal("0.3")
    second = api.void(agent="api")
    api.undo(first)
    assert api.usd() == 0
    api.undo(second)
    assert api.usd() == Decimal("1.8")


def test_voided_requests_do_not_come_back_as_their_sessions_remainder(api):
    by_model = (("claude-sonnet-4-6", (250_000, 0, 0, 0, 0, 0)),)
    total = SessionTotal("claude-code", "s", "total", Channel.TRANSCRIPT, JUNE, "anthropic", by_model, Billing.METERED)
    record(person(), observation(session="s"), totals=[total])
    void = api.void(session="s")
    finish_jobs()
    record(person(), observation(session="s"), totals=[total])
    assert (api.usd(), api.usd("estimated")) == (Decimal("0.3"), 0)
    api.undo(void)
    assert (api.usd(), api.usd("estimated")) == (Decimal("0.6"), Decimal("0.15"))


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"reason": "x"}, "which usage"),
        ({"agent": "api"}, "reason"),
        ({"reason": "x", "agent": "api", "usr": "bob@example.com"}, "usr"),
        ({"reason": "x", "user": "nobody@example.com"}, "Nobody"),
        ({"reason": "x", "agent": "none"}, "No usage matches"),
        ({"reason": "x", "token": 999_999}, "No access token"),
        ({"reason": "x", "upload": "00000000-0000-0000-0000-000000000001"}, "no such upload"),
        ({"reason": "x", "to": "9999-12-31"}, "2199"),
        ({"reason": "x", "from": "2026-06-13", "to": "2026-06-01"}, "before the first"),
    ],
)
def test_a_void_that_makes_no_sense_is_refused_and_changes_nothing(api, body, named):
    api.send(usage_record("1"))
    reply = api.post("voids", body)
    assert (reply.status_code, named in reply.json()["detail"], api.usd()) == (400, True, Decimal("0.3"))


def test_while_people_are_hidden_a_void_tells_nothing_of_their_usage(api):
    api.send(usage_record("1"))
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})
    assert api.post("voids/preview", {"user": "ann@example.com"}).status_code == 403
    api.void(user="ann@example.com", agent="none")
    api.void(user="ann@example.com")
    finish_jobs()
    assert not Request.objects.exists()


def test_the_highest_revision_replaces_a_record_whole_in_any_order(api):
    wrong, right = usage_record("a", tokens={"input": 150_000}, project="x"), usage_record("a", revision=2)
    counts = [(r["new"], r["updated"], r["duplicate"]) for r in (api.send(wrong), api.send(right), api.send(wrong))]
    api.send(right | {"id": "b"}, wrong | {"id": "b"})
    assert counts == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert [(row["project"], row["measured"]["usd"]) for row in api.report(group_by="project")["rows"]] == [
        ("Unassigned", "0.6")
    ]


def test_a_resend_that_changes_nothing_is_not_called_updated(api):
    api.send(usage_record("a", tokens={"input": 150_000}))
    receipt = api.send(usage_record("a"))
    assert (receipt["updated"], receipt["duplicate"], api.usd()) == (0, 1, Decimal("0.45"))


def test_a_reused_id_blends_nothing_and_is_on_the_receipt(api):
    other = usage_record("1", tokens={"output": 9000}, at="2026-07-01T00:00:00Z")
    receipts = [api.send(usage_record("1"), other), api.send(other)]
    assert ([receipt["conflicts"] for receipt in receipts], api.usd()) == ([1, 1], Decimal("0.3"))


def test_an_impossible_call_is_held_and_alerted_until_it_is_accepted_voided_or_revised(api):
    receipt = api.send(*(usage_record(name, tokens=BILLION, agent=name) for name in ("accepted", "voided", "revised")))
    alert_held()
    assert (receipt["held"], api.report()["held_requests"], api.usd(), Alert.objects.get().kind) == (
        3,
        3,
        0,
        "held_usage",
    )
    assert api.post("held/accept", {"agent": "accepted"}).status_code == 204
    api.void(agent="voided", held=True)
    api.send(
        usage_record("revised", revision=1), usage_record("accepted", tokens=BILLION, agent="accepted", duration_ms=5)
    )
    assert (api.report()["held_requests"], api.usd()) == (0, Decimal("3000.3"))
    api.send(usage_record("again", tokens=BILLION))
    for _ in range(2):
        alert_held()
    assert Alert.objects.count() == 2


def test_a_sum_of_many_calls_counts_them_all_and_is_never_held(api):
    api.send(usage_record("day", tokens={"input": 5 * 10**9}, requests=20_000))
    assert (api.report()["totals"]["requests"], api.usd()) == (20_000, 15_000)
    assert api.send(usage_record("day", tokens=BILLION, revision=1))["held"] == 1


def test_the_first_tags_hold_and_a_later_copy_can_add_them(api):
    for tags in (None, {"Customer": "north"}, {"customer": "south"}):
        api.send(usage_record("1", tags=tags))
    assert [row["tag:customer"] for row in api.report(group_by="tag:customer")["rows"]] == ["north"]


def test_only_a_collector_names_people_and_its_later_copy_claims_what_it_sent_for_nobody(api):
    collector = bearer(person("bot@example.com", is_bot=True), is_collector=True, billing="metered")
    api.send(usage_record("1"), headers=collector)
    api.send(usage_record("1", user="Bob@example.com"), usage_record("1", user="cy@example.com"), headers=collector)
    api.send(usage_record("1"), headers=collector)
    rows = api.report(group_by="user")["rows"]
    assert {row["user"]: row["requests"] for row in rows} == {"bob@example.com": 1, "cy@example.com": 1}
    assert api.post("usage", {"records": [usage_record("2", user="bob@example.com")]}, api.ann).status_code == 400
