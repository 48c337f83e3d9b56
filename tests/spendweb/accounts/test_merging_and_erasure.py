import json
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.db.models import Sum
from django.utils import timezone

from ingest.ledger import erase_people, merge_people, rollups
from ingest.ledger.models import AgentSession, DayRollup, Job, Request, Void
from ingest.ledger.reprice import reprice_requests
from ingest.records import Billing, Channel, SessionFacts, SessionTotal
from ingest.uploads import voids
from ingest.uploads.digest import digest_waiting
from ingest.uploads.jobs import run_waiting_jobs
from ingest.uploads.models import Upload, UploadChunk
from ingest.uploads.recount import start_recount
from pricing.plans import changes
from pricing.plans.models import BillingRule, Plan, Seat
from spendweb.accounts import addresses, organisation, people, teams, tokens
from spendweb.accounts.erasure import erase, own_rows
from spendweb.accounts.merging import merge
from spendweb.accounts.models import User
from spendweb.budgets.models import Budget
from spendweb.cost_centres.models import CostCentre
from spendweb.reports.models import WeeklyMail
from spendweb.reports.periods import Period
from spendweb.reports.query import run_report
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import Viewer
from tests.factories import JUNE, bearer, finish_jobs, observation, observations_of, record, sonnet_card
from tests.support.uploads import send

MONDAY = date(2026, 6, 8)
BY_MODEL = (("claude-sonnet-4-6", (300_000, 0, 0, 0, 0, 0)),)
TOTAL = SessionTotal("claude-code", "s1", "total", Channel.TRANSCRIPT, JUNE, "anthropic", BY_MODEL, Billing.METERED)


@pytest.fixture(autouse=True)
def _prices(db):
    sonnet_card()
    Plan.objects.create(name="Claude Max", agent="claude-code")
    Plan.objects.create(name="Claude Enterprise", agent="claude-code", usage_billed=True)
    yield
    assert set(rollups.verify().values()) == {0}


@pytest.fixture
def admin():
    return people.find_or_create("root@example.com", role="admin")


@pytest.fixture
def zoe(admin):
    """Someone with a row in every app."""
    zoe = people.find_or_create("zoe@example.com", name="Zoe Quill", actor=admin)
    tokens.issue(zoe, now=JUNE, actor=zoe, name="Zoe Quill's laptop")
    teams.assign(zoe, teams.create("Web", actor=admin), today=MONDAY, actor=admin)
    give_seat(zoe, "Claude Max")
    Budget.objects.create(name="Hers", scope="user", user=zoe, limit=5)
    WeeklyMail.objects.create(user=zoe, week=MONDAY)
    facts = SessionFacts("claude-code", "s1", folder="/home/zoe/shop", folder_at=JUNE)
    record(zoe, observation(session="s1", branch="zoe/fix"), sessions=[facts])
    return zoe


def give_seat(user, plan):
    start = JUNE - timedelta(days=30)
    changes.save(Seat(user=user, plan=Plan.objects.get(name=plan), valid_from=start, monthly_fee_usd=100), None)


def references_to(pk):
    return {link.field.model for link in own_rows() if link.field.model.objects.filter(**{link.field.name: pk})}


def tables_holding(text):
    def holds(table):
        hexed = text.encode().hex()
        cursor.execute(f"SELECT FROM {table} t WHERE t::text ILIKE %s OR t::text LIKE %s", [f"%{text}%", f"%{hexed}%"])
        return cursor.rowcount

    with connection.cursor() as cursor:
        return [table for table in connection.introspection.table_names() if holds(table)]


def spend():
    return DayRollup.objects.filter(column="measured").aggregate(usd=Sum("cost_usd"))["usd"]


def by(dimension):
    viewer = Viewer.system()
    report = run_report(ReportQuery.over(Period(date(2026, 1, 1), date(2026, 12, 31)), viewer.zone, dimension), viewer)
    return {row.labels[dimension]: row.figures for row in report.rows}


def test_merging_moves_the_name_and_no_total_of_a_team_cost_centre_or_cost_type(zoe, admin):
    target = people.find_or_create("z.quill@example.com")
    teams.assign(target, teams.create("Data", actor=None), today=MONDAY, actor=None)
    zoe.allocations.create(cost_centre=CostCentre.objects.create(name="Research"))
    WeeklyMail.objects.create(user=target, week=MONDAY)
    for user in (zoe, target):
        record(user, observation(declared=Billing.UNKNOWN))
    held, before = references_to(zoe.pk), [by(name) for name in ("team", "cost_centre", "project", "column")]

    merge(zoe, target, actor=admin, now=JUNE + timedelta(days=5))
    finish_jobs()
    reprice_requests(Request.objects.all())

    assert (references_to(zoe.pk), references_to(target.pk)) == (set(), held)
    assert (addresses.owner_of("zoe@example.com"), target.name) == (target, "Zoe Quill")
    assert (list(by("user")), list(people.everyone().order_by("pk"))) == ([target.email], [admin, target])
    assert [by(name) for name in ("team", "cost_centre", "project", "column")] == before
    # Her seat and cost centre go on under the name that stays. Its own team stands.
    assert (target.seats.get().valid_from, target.allocations.get().first_day) == (
        zoe.seats.get().valid_to,
        date(2026, 6, 13),
    )
    assert teams.history_of(target) == ["Data"]


def test_a_rule_that_is_added_after_a_merge_covers_both_peoples_past(zoe, admin):
    merge(zoe, target := people.find_or_create("z.quill@example.com"), actor=admin)
    changes.save(BillingRule(user=target, billing="subscription"), admin)
    finish_jobs()
    assert [figures.subscription_tokens for figures in by("column").values()] == [100_000]


def test_merging_counts_a_true_duplicate_once_and_keeps_two_calls_that_share_an_id(zoe, admin, monkeypatch):
    monkeypatch.setattr(merge_people, "STEP_REQUESTS", 1)
    target = people.find_or_create("z.quill@example.com")
    record(target, observation(session="s1"), totals=[TOTAL])
    record(zoe, totals=[TOTAL])
    for number, user in enumerate((zoe, target)):
        send(user, "same")
        send(user, "reused", at=JUNE + timedelta(hours=number))
    send(zoe, "only hers")
    merge(zoe, target, actor=admin)
    send(target, "only hers", "same")
    finish_jobs()
    figures = by("user")[target.email]
    assert (figures.requests, figures.measured_usd, figures.estimated_usd) == (6, Decimal("1.8"), Decimal("0.3"))
    assert (AgentSession.objects.get().user, {upload.user for upload in Upload.objects.all()}) == (target, {target})


@pytest.mark.parametrize("is_erased", [True, False])
def test_uploads_that_wait_or_are_in_flight_are_counted_in_the_persons_team(zoe, admin, monkeypatch, is_erased):
    monkeypatch.setattr(erase_people, "NEXT", erase_people.NEXT.replace("LIMIT 2000", "LIMIT 2"))
    send(zoe, *"abcde", branch="zoe/waiting")
    if is_erased:
        erase(zoe, now=timezone.now(), actor=admin)
    else:
        merge(zoe, admin, actor=None)
    run_waiting_jobs()
    assert Job.objects.exists()
    finish_jobs()
    send(zoe, "a", "in flight", branch="zoe/late", session="s1", agent="claude-code")
    finish_jobs()
    assert {team: figures.requests for team, figures in by("team").items()} == {"Web": 7}
    assert set(Request.objects.values_list("user", flat=True)) == {zoe.pk if is_erased else admin.pk}
    assert not is_erased or tables_holding("zoe") == []


def test_a_copy_of_an_erased_persons_session_brings_nothing_back(zoe, admin):
    seen = observation(session="s1", branch="zoe/secret")
    record(zoe, seen, totals=[TOTAL])
    before = by("project")
    erase(zoe, now=timezone.now(), actor=admin)
    finish_jobs()
    record(admin, seen, totals=[TOTAL])
    record(people.find_or_create("bot@example.com", is_bot=True), seen, unclaimed=True)
    assert (by("project"), tables_holding("zoe")) == (before, [])


def test_hidden_people_cannot_be_seen_by_merging_them_or_calling_them_bots(zoe, admin):
    organisation.update({"people_visible": False}, now=JUNE, actor=admin)
    for target in (admin, people.find_or_create("ci@example.com", is_bot=True)):
        with pytest.raises(ValidationError, match="hidden"):
            merge(zoe, target, actor=admin)
    with pytest.raises(ValidationError, match="hidden"):
        people.update(zoe, actor=admin, is_bot=True)


def test_erasing_leaves_totals_and_no_name_old_or_new_in_any_table(zoe, admin):
    people.update(zoe, actor=zoe, name="Zoe Marsh")
    addresses.add_address(zoe, "zoe@example.org", actor=admin)
    addresses.remove_address(zoe, "zoe@example.org", actor=admin)
    merge(people.find_or_create("zoe@example.net", name="Zoe"), zoe, actor=admin)
    assert {"audit_entry", "ledger_request", "ledger_place"} <= set(tables_holding("zoe"))
    erased_id, now = zoe.pk, timezone.now()

    erase(zoe, now=now, actor=admin)
    finish_jobs()

    assert (tables_holding("zoe"), references_to(erased_id)) == ([], set())
    assert "zoe" not in str([observations_of(row) for row in Request.objects.all()])
    assert spend() == Decimal("0.3")
    assert list(Seat.objects.values_list("user__is_erased", "valid_to")) == [(True, now)]


def test_one_erased_persons_seat_does_not_turn_anothers_plan_usage_into_spend(admin):
    for email, plan in (("ann@example.com", "Claude Max"), ("bob@example.com", "Claude Enterprise")):
        give_seat(user := people.find_or_create(email), plan)
        record(user, observation(declared=Billing.UNKNOWN, evidence=Billing.SUBSCRIPTION))
        erase(user, now=timezone.now(), actor=admin)
    reprice_requests(Request.objects.all())
    assert spend() == Decimal("0.3")


def test_old_usage_sent_again_brings_nothing_back_but_new_usage_counts(client, admin):
    def post(user, *times):
        usage = {"provider": "anthropic", "model": "claude-sonnet-4-6", "counted_by": "provider", "billing": "metered"}
        records = [usage | {"id": str(at), "at": at.isoformat(), "tokens": {"input": 100_000}} for at in times]
        client.post("/api/v1/usage", json.dumps({"records": records}), "application/json", headers=bearer(user))
        digest_waiting()

    post(ann := people.find_or_create("ann@example.com"), JUNE)
    erase(ann, now=JUNE + timedelta(days=1), actor=admin)
    post(again := people.find_or_create("ANN@example.com"), JUNE, JUNE + timedelta(days=2))
    assert list(Request.objects.filter(user=again).values_list("occurred_at", flat=True)) == [JUNE + timedelta(days=2)]
    assert spend() == Decimal("0.6")


def test_erasing_a_collectors_owner_keeps_what_it_sent_for_others(zoe, admin):
    upload = Upload.objects.create(user=zoe, received_at=JUNE, route="otlp")
    for owner in (zoe, admin):
        UploadChunk.objects.create(upload=upload, user=owner, received_at=JUNE, body=b"", size=0, state="done")
    erase(zoe, now=JUNE, actor=admin)
    finish_jobs()
    assert [chunk.user for chunk in UploadChunk.objects.all()] == [admin]
    assert User.objects.filter(is_erased=False).get() == admin


def test_voiding_one_persons_copies_does_not_void_the_others_when_they_are_merged(admin):
    ann, bob = people.find_or_create("ann@example.com"), people.find_or_create("bob@example.com")
    for user in (ann, bob):
        send(user, "1", "2")
    finish_jobs()
    voids.create(Void(reason="Copies", user=ann), JUNE.tzinfo, now=JUNE, actor=admin)
    finish_jobs()
    merge(ann, bob, actor=admin)
    finish_jobs()
    assert spend() == Decimal("0.6")


def test_two_merged_peoples_calls_with_one_id_stay_apart_through_recounts_and_revisions(admin):
    ann, bob = people.find_or_create("ann@example.com"), people.find_or_create("bob@example.com")
    send(ann, "1", token_id=1)
    send(bob, "1", token_id=2, at=JUNE + timedelta(hours=1))
    merge(ann, bob, actor=admin)
    finish_jobs()
    start_recount(["usage"])
    finish_jobs()
    assert Request.objects.count() == 2
    for revision in (1, 2):
        send(bob, "1", token_id=1, revision=revision, tokens={"input": revision}, at=JUNE - timedelta(hours=revision))
        finish_jobs()
        assert sorted(Request.objects.values_list("input", flat=True)) == [revision, 100_000]
