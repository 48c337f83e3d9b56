"""A past day's figures do not move because of something that happened later."""

from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ingest.ledger import projects, retention, rollups
from ingest.ledger.models import Project, Request
from ingest.records import Billing, Channel, SessionFacts, SessionTotal
from pricing.plans import changes
from pricing.plans.models import Plan, Seat
from spendweb.accounts import teams
from spendweb.accounts.erasure import erase
from spendweb.accounts.merging import merge
from spendweb.accounts.models import Team
from spendweb.reports.periods import Period
from spendweb.reports.query import run_report
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import Viewer
from tests.factories import JUNE, finish_jobs, observation, person, record, sonnet_card

DAY = timedelta(days=1)


@pytest.fixture(autouse=True)
def _priced(db):
    sonnet_card()


def total(session, tokens, at, channel=Channel.TRANSCRIPT, **fields):
    by_model = (("claude-sonnet-4-6", (tokens, 0, 0, 0, 0, 0)),)
    return SessionTotal("claude-code", session, "total", channel, at, "anthropic", by_model, **fields)


def remainders():
    return [(row.occurred_at, row.input) for row in Request.objects.filter(requests=0).order_by("occurred_at")]


def test_the_first_declaration_holds():
    seen = observation(declared=Billing.UNKNOWN)
    updated = [record(person(), replace(seen, declared=billing)).updated for billing in reversed(Billing)]
    assert (Request.objects.get().column, updated) == ("subscription", [0, 1, 0])


def test_a_request_keeps_its_id_when_telemetry_arrives():
    record(person(), observation(keys=("response:m",), joins=("request:a",)))
    pk = Request.objects.get().pk
    record(person(), observation(keys=("request:a",), channel=Channel.OTLP_LOG))
    assert Request.objects.get().pk == pk


@pytest.mark.parametrize("channel", [Channel.TRANSCRIPT, Channel.OTLP_METRIC])
@pytest.mark.parametrize("step", [1, -1])
def test_each_growth_of_a_total_stays_at_its_time(channel, step):
    for tokens, at in [(100_000, JUNE), (110_000, JUNE + DAY)][::step]:
        record(person(), totals=[total("s", tokens, at, channel)])
    record(person(), observation(session="s", occurred_at=JUNE + 2 * DAY))
    assert remainders() == [(JUNE, 100_000), (JUNE + DAY, 10_000)]


def test_a_sub_agent_that_outlasts_the_main_agents_last_row_is_not_counted_twice():
    late = observation(session="s", subagent="explorer", occurred_at=JUNE + timedelta(minutes=40))
    record(person(), observation(session="s"), late, totals=[total("s", 205_000, JUNE)])
    assert remainders() == [(JUNE, 5000)]


def test_resuming_a_session_under_another_sign_in_leaves_its_earlier_side_calls_alone():
    for billing, at in ((Billing.METERED, JUNE), (Billing.SUBSCRIPTION, JUNE + DAY)):
        turn = observation(session="s", occurred_at=at, declared=Billing.UNKNOWN, file_evidence=billing)
        side_call = observation(session="s", occurred_at=at, declared=Billing.UNKNOWN, channel=Channel.OTLP_LOG)
        record(person(), turn, side_call, sessions=[SessionFacts("claude-code", "s", sign_ins=(billing,))])
    assert list(Request.objects.filter(occurred_at=JUNE).values_list("column", flat=True)) == ["measured"] * 2


class History:
    """An organisation to which one thing happens each day."""

    def __init__(self):
        self.now = JUNE
        self.teams = [Team.objects.create(name=name) for name in ("Web", "Data")]
        self.people = [person(f"{name}@example.com") for name in ("ann", "bob", "cy")]
        self.plan = Plan.objects.create(name="Max", agent="claude-code")
        self.sent, self.totals, self.names = [], Counter(), ["shop", "docs", "git.example.com/acme/api"]
        self.owner_now = {user.pk: user for user in self.people}
        for number, user in enumerate(self.people):
            teams.assign(user, self.teams[number % 2], today=JUNE.date(), actor=None)
        for number in range(3):
            self.work(number, number)
        self.people_changed = False

    def someone(self, number):
        return self.people[number % len(self.people)]

    def send(self, user, billing, requests, totals=(), **content):
        declared = [[replace(each, declared=billing) for each in items] for items in (requests, totals)]
        record(user, *declared[0], totals=declared[1], **content)
        self.sent.append((user.pk, billing, requests, totals, content))

    def work(self, who, what):
        """Start or resume a session: one itemised request, and more that only its running total shows."""
        user = self.someone(who)
        session = f"session-{user.pk}-{what % 2}"
        self.totals[session] += 100_000 + 7000 * (what % 3)
        facts = SessionFacts("claude-code", session, folder=f"/src/{what % 2}/shop", folder_at=self.now)
        request = observation(session=session, occurred_at=self.now)
        totals = [total(session, self.totals[session], self.now)] if what % 4 else []
        self.send(user, list(Billing)[what % 3], [request], totals, sessions=[facts])

    def report_usage(self, who, what):
        key = f"~usage:{self.now.date()}"
        request = observation(keys=(key,), occurred_at=self.now, project=self.names[what % len(self.names)])
        self.send(self.someone(who), Billing.METERED, [request])

    def resend_under_another_plan(self, which, what):
        user_id, first, requests, totals, content = self.sent[which % len(self.sent)]
        billing = list(Billing)[what % 3] if first is not Billing.UNKNOWN else first
        if user := self.owner_now[user_id]:
            self.send(user, billing, requests, totals, **content)

    def copy_from_someone_else(self, which, who):
        _, billing, requests, totals, content = self.sent[which % len(self.sent)]
        if requests[0].session:
            self.send(self.someone(who), billing, requests, totals, **content)
            self.sent.pop()

    def transfer(self, who, where):
        teams.assign(
            self.someone(who), self.teams[where % 2], today=self.now.date(), first_day=self.now.date(), actor=None
        )

    def give_seat(self, who, _):
        changes.save(Seat(user=self.someone(who), plan=self.plan, valid_from=self.now, monthly_fee_usd=100), None)

    def rename_project(self, which, _):
        found = list(Project.objects.order_by("pk"))
        self.names.append(f"name-{self.now.date()}")
        projects.rename(found[which % len(found)], self.names[-1])

    def add_unrelated_rule(self, *_):
        projects.add_rule("/elsewhere/*", Project.objects.first())

    def drop_detail(self, *_):
        retention.drop_detail(self.now - DAY)

    def merge_people(self, who, other):
        source, target = self.someone(who), self.someone(other)
        if source != target:
            merge(source, target, actor=None, now=self.now)
            self.leave(source, target)

    def erase_person(self, who, _):
        if len(self.people) > 1:
            erase(self.someone(who), now=self.now, actor=None)
            self.leave(self.someone(who), None)

    def leave(self, user, successor):
        self.people.remove(user)
        self.owner_now = {pk: successor if owner == user else owner for pk, owner in self.owner_now.items()}
        self.people_changed = True

    def past(self):
        viewer = Viewer.system()
        period, groups = Period(JUNE.date(), (self.now - DAY).date()), ("day", "team", "project", "column", "user")
        rows = run_report(ReportQuery.over(period, viewer.zone, *groups), viewer, labels=False).rows
        return [(*row.group.values(), row.figures) for row in rows]


def summed(rows, *, by_person):
    sums = Counter()
    for *group, user_id, figures in rows:
        for name in ("requests", "tokens", "spend_usd"):
            sums[*group, user_id if by_person else None, name] += Decimal(getattr(figures, name))
    return sums


EVENTS = [
    *(History.work, History.work, History.report_usage, History.resend_under_another_plan),
    *(History.copy_from_someone_else, History.transfer, History.give_seat, History.rename_project),
    *(History.add_unrelated_rule, History.drop_detail, History.merge_people, History.erase_person),
]


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(EVENTS), st.integers(0, 11), st.integers(0, 11)), min_size=5, max_size=10))
def test_no_later_event_moves_an_earlier_day(events):
    with transaction.atomic():
        history = History()
        for event, first, second in events:
            history.now += DAY
            history.people_changed, before = False, history.past()
            event(history, first, second)
            finish_jobs()
            by_person = not history.people_changed
            assert summed(history.past(), by_person=by_person) == summed(before, by_person=by_person), event.__name__
        assert set(rollups.verify().values()) == {0}
        transaction.set_rollback(True)
