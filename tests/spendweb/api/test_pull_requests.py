"""Each request is $0.30 unless it says otherwise."""

import hmac
import itertools
import json
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import urlencode

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from ingest.ledger import projects
from ingest.records import Billing
from spendweb.insights import refresh as refreshing
from spendweb.insights.models import PullRequest, PullRequestWebhook
from spendweb.insights.outcomes import record_outcome
from spendweb.insights.pull_requests import webhooks
from spendweb.insights.refresh import refresh
from tests.factories import JUNE, bearer, observation, person, record, sonnet_card
from tests.support.forms import OpenForm, browser_of, confirm, submit
from tests.support.studied import change_organisation, lead, people, session

SHOP, FORK = "github.com/acme/shop", "github.com/ann/shop"
JUNE_RANGE = {"from": "2026-06-01", "to": "2026-06-30"}
SETTINGS = "/settings/pull-requests"


@pytest.fixture(autouse=True)
def prices(db):
    sonnet_card()


def admin():
    return person("admin@example.com", "admin")


def at(day, hour=12):
    return datetime(2026, 6, day, hour, tzinfo=UTC)


def work(*steps, user=None, remote=SHOP, **fields):
    """Each step is a branch, a day and optionally an hour."""
    requests = (observation(branch=branch, occurred_at=at(*when), remote=remote, **fields) for branch, *when in steps)
    record(user or person(), *requests)


def report(client, number, branch, state="merged", when=(28,), sender=None, **fields):
    body = {"project": f"https://{SHOP}.git", "number": number, "branch": branch, "state": state, "ended_at": at(*when)}
    return client.post("/api/v1/pull-requests", body | fields, "application/json", headers=bearer(sender or admin()))


def read(client, user=None, **query):
    return client.get("/api/v1/pull-requests", JUNE_RANGE | query, headers=bearer(user or lead())).json()


def requests_of(client, user=None):
    return {row["number"]: row["requests"] for row in read(client, user)["rows"]}


def test_a_pull_request_costs_what_everyone_used_on_its_branch_since_the_one_before(client):
    work(("fix", 1), ("fix", 20), ("fix", 29), ("try", 3), ("main", 3))
    work(("fix", 2), user=person("ci@example.com", is_bot=True))
    work(("fix", 1), remote="github.com/acme/depot")
    for event in [
        (9, "fix", "merged", (21,)),
        (7, "fix", "merged", (5,)),
        (8, "try", "closed", (6,)),
        (10, "docs"),
    ] * 2:
        report(client, *event)
    reply = read(client)
    assert requests_of(client) == {7: 2, 8: 1, 9: 1, 10: 0}
    assert (reply["merged"], reply["per_merged"]["measured"]["usd"], reply["abandoned"]["requests"]) == (2, "0.6", 1)
    assert [row["number"] for row in read(client, **{"from": "2026-06-21", "to": "2026-06-21"})["rows"]] == [9]


@pytest.mark.parametrize("segment", [1, 2, 500])
def test_work_on_the_default_branch_goes_to_the_branch_that_the_session_then_moves_to(client, monkeypatch, segment):
    monkeypatch.setattr(refreshing, "SEGMENT_REQUESTS", segment)
    steps = [("main", 1), ("main", 2), ("main", 3), ("a", 4), ("", 5), ("HEAD", 6), ("main", 7), ("b", 8), ("main", 9)]
    for step in steps:
        work(step, session="s1")
        refresh()
    work(("main", 3), session="other")
    for event in [(1, "a"), (2, "b"), (3, "b", "closed", (7, 18))]:
        report(client, *event)
    assert requests_of(client) == {1: 6, 2: 2, 3: 0}


def test_a_repositorys_own_default_branch_counts_once_an_event_names_it(client):
    work(("trunk", 1), ("a", 2), session="s1")
    report(client, 1, "a")
    assert requests_of(client) == {1: 1}
    report(client, 2, "b", default_branch="trunk")
    assert requests_of(client)[1] == 2


def test_an_end_that_arrives_late_splits_a_sessions_day_at_that_instant(client):
    work(("fix", 5, 9), ("fix", 5, 10), ("fix", 5, 11), session="s1")
    report(client, 2, "fix")
    assert requests_of(client) == {2: 3}
    report(client, 1, "fix", when=(5, 10))
    assert requests_of(client) == {1: 2, 2: 1}


def test_a_forks_branch_counts_under_either_remote_but_its_main_is_not_the_repositorys(client):
    work(("fix", 1), ("main", 1), remote=FORK)
    work(("fix", 2), ("main", 2), ("main", 3))
    for number, branch in ((1, "fix"), (2, "main")):
        report(client, number, branch, fork=f"git@{FORK.replace('/', ':', 1)}.git")
    assert requests_of(client) == {1: 2, 2: 1}
    projects.merge(projects.find(FORK), projects.find(SHOP))
    assert requests_of(client)[1] == 2


def test_an_event_may_arrive_before_any_usage_and_name_the_project_in_any_way(client):
    report(client, 1, "fix")
    work(("fix", 1))
    projects.rename(projects.find(SHOP), "Web shop")
    report(client, 1, "fix", project="Web shop")
    report(client, 1, "fix", project="git@github.com:ACME/Shop.git")
    assert [(row["project"], row["requests"]) for row in read(client)["rows"]] == [("Web shop", 1)]


def test_every_order_of_events_gives_the_same_pull_request(client):
    events = [("open", 1), ("closed", 2), ("open", 3), ("merged", 4)]
    for count in (3, 4):
        for order in itertools.permutations(events[:count]):
            PullRequest.objects.all().delete()
            for state, day in order:
                report(client, 1, "fix", state, (day,), updated_at=at(day))
            stored = PullRequest.objects.values_list("state", "ended_at").get()
            assert stored == (("merged", at(4)) if count == 4 else ("open", None))


def test_cost_types_stay_apart_and_unpriced_usage_makes_it_a_lower_bound(client):
    work(("fix", 1))
    work(("fix", 1), declared=Billing.SUBSCRIPTION)
    work(("fix", 1), model="acme-1", input=1)
    work(("two", 1))
    report(client, 1, "fix")
    report(client, 2, "two")
    reply = read(client)
    each = reply["per_merged"]
    assert (each["measured"]["usd"], each["subscription"]["tokens"], each["unpriced"]["tokens"]) == ("0.3", 50_000, 1)
    assert [reply["at_least"], *(row["at_least"] for row in reply["rows"])] == [True, True, False]


def test_only_admins_and_bots_report_and_bad_events_are_refused(client):
    bot = person("ci@example.com", is_bot=True)
    assert [report(client, 1, "a", sender=user).status_code for user in (person(), lead(), bot)] == [403, 403, 200]
    bad = [{"ended_at": None}, {"ended_at": "0001-01-01T00:00:00Z"}, {"title": "x"}, {"project": "é" * 400}]
    assert {report(client, 2, "a", **fields).status_code for fields in bad} == {400}
    assert {report(client, *args).status_code for args in [(0, "a"), (2**63, "a"), (2, "a\0"), (2, "a", "x")]} == {400}
    assert PullRequest.objects.count() == 1


def test_a_member_sees_only_their_own_share(client):
    ann, bob = people(2)
    work(("both", 1), user=ann)
    work(("both", 1), ("bobs", 1), user=bob)
    report(client, 1, "both")
    report(client, 2, "bobs")
    assert requests_of(client, ann) == {1: 1}


def test_with_people_hidden_only_whole_months_of_enough_people_are_shown(client):
    change_organisation(people_visible=False)
    users = people(6)
    for number, user in enumerate(users[:5], 1):
        assert not any(month["per_merged"] for month in read(client)["months"])
        work((f"b{number}", 1), user=user)
        report(client, number, f"b{number}", "merged" if number < 5 else "closed", (number + 1,))
    reply = read(client, to="2026-06-02")
    (june,) = reply["months"]
    assert (reply["rows"], reply["per_merged"]) == ([], None)
    assert (june["per_merged"]["measured"]["usd"], june["abandoned"]) == ("0.375", None)
    assert "$0.38" in browser_of(lead()).get("/tasks", JUNE_RANGE).text
    work(("main", 1), user=users[5])  # The month's report less this total would now be this one person.
    assert read(client)["months"][0]["per_merged"] is None


def branch(client, user, name="fix", project=SHOP):
    reply = client.get(
        "/api/v1/pull-requests/branch", {"project": project, "branch": name}, headers=bearer(user)
    ).json()
    return reply["number"], reply["requests"], reply["scope"]


def test_a_branch_costs_its_current_pull_request_or_what_came_after_the_last(client):
    ann, bob, bot = *people(2), person("ci@example.com", is_bot=True)
    work(("main", 1), ("fix", 2), user=ann, session="s1")
    work(("fix", 3), user=bob)
    assert branch(client, bot) == (None, 3, "everyone")
    report(client, 1, "fix", "open")
    assert [branch(client, user) for user in (lead(), ann)] == [(1, 3, "everyone"), (1, 2, "own")]
    report(client, 1, "fix", when=(4,))
    assert branch(client, bot) == (1, 3, "everyone")
    work(("fix", 5), user=bob)
    assert branch(client, bot) == (None, 1, "everyone")
    assert branch(client, bot, project="unknown") == (None, 0, "everyone")
    change_organisation(people_visible=False)
    assert [branch(client, user) for user in (bot, lead())] == [(None, 0, "own")] * 2


def test_the_tasks_page_scores_pull_requests_and_counts_no_session_twice(client):
    also_recorded = session({"input": 1_000_000, "branch": "a"}, project=SHOP)
    record_outcome("ticket", True, [also_recorded], JUNE)
    work(("b", 2), ("c", 3), ("main", 3), input=2_000_000)
    for event in [(1, "a"), (2, "b", "merged", (3,)), (3, "c", "closed")]:
        report(client, *event)
    refresh()
    page = browser_of(lead()).get("/tasks", JUNE_RANGE)
    (score,) = page.context["tables"]["team"]
    assert (score.tasks, score.solved, score.per_solved) == (3, 2, Decimal("7.5"))
    assert (page.context["median"], page.context["outside_share"]) == (Decimal("4.5"), Decimal(6) / 21)
    assert page.context["trend"].series[0].y == [6, 9]
    assert "acme/shop#3" in page.text and "ann@example.com" not in page.text


def github_body(**changes):
    repository = {"html_url": f"https://{SHOP}", "default_branch": "trunk"}
    pull = {
        **{"number": 7, "state": "closed", "title": "PLANTED", "body": "PLANTED", "user": {"login": "PLANTED"}},
        **dict.fromkeys(("merged_at", "closed_at", "updated_at"), "2026-06-05T10:00:00Z"),
        "head": {"ref": "fix", "repo": {"html_url": f"https://{FORK}"}},
    }
    return json.dumps({"action": "closed", "pull_request": pull | changes, "repository": repository}).encode()


def from_github(client, body, secret, event="pull_request"):
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    headers = {"X-Hub-Signature-256": signature, "X-GitHub-Event": event}
    return client.post("/api/v1/pull-requests/github", body, "application/json", headers=headers).status_code


def test_githubs_documented_example_signature_is_accepted():
    PullRequestWebhook.objects.create(service="github", secret="It's a Secret to Everybody")
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert webhooks.accept("github", signature, b"Hello, World!", JUNE)
    assert not webhooks.accept("github", signature, b"Hello, World?", JUNE)


@pytest.mark.parametrize("as_form", [False, True])
def test_a_signed_github_event_is_stored_without_its_text(client, as_form):
    body = urlencode({"payload": github_body()}).encode() if as_form else github_body()
    assert from_github(client, body, "") == 403
    secret = webhooks.renew_secret("github", admin()).secret
    assert [from_github(client, body, "wrong"), from_github(client, b"{}", secret, "ping")] == [403, 204]
    assert [from_github(client, bad, secret) for bad in (b"{", b"[]", github_body(number=0))] == [400] * 3
    assert from_github(client, body, secret) == 204
    stored = PullRequest.objects.values_list("repository", "fork", "branch", "default_branch", "state", "ended_at")
    assert stored.get() == (SHOP, FORK, "fix", "trunk", "merged", at(5, 10))
    with connection.cursor() as cursor:
        cursor.execute("SELECT p::text || w::text FROM insights_pullrequest p, insights_pullrequestwebhook w")
        (row,) = cursor.fetchone()
    assert "PLANTED" not in row and secret not in row


def test_a_gitlab_merge_request_ends_when_its_ending_event_says(client):
    secret, project = (
        webhooks.renew_secret("gitlab", admin()).secret,
        {"web_url": "https://gitlab.example.com/a/b/shop"},
    )

    def send(state, action, updated_at, token=secret):
        merge = {"iid": 3, "id": 99, "source_branch": "fix", "source": project, "target": project}
        body = {"object_attributes": merge | {"state": state, "action": action, "updated_at": updated_at}}
        headers = {"X-Gitlab-Token": token, "X-Gitlab-Event": "Merge Request Hook"}
        return client.post("/api/v1/pull-requests/gitlab", body, "application/json", headers=headers).status_code

    assert [send("opened", "open", "2026-06-01T12:00:00Z", "wrong é"), send("opened", "open", "soon")] == [403, 400]
    send("merged", "update", "2026-06-09T12:00:00.000Z")
    send("merged", "merge", "2026-06-05 12:00:00 UTC")
    send("opened", "open", "2026-06-01T12:00:00Z")
    stored = PullRequest.objects.values_list("repository", "fork", "number", "state", "ended_at")
    assert stored.get() == ("gitlab.example.com/a/b/shop", "", 3, "merged", at(5))


def test_a_webhook_secret_is_made_once_and_an_old_tab_cannot_replace_it():
    browser = browser_of(admin())
    form, old_tab = (OpenForm(browser.get(SETTINGS), "secret") for _ in range(2))
    replies = [form.send(), form.send()]
    assert old_tab.send().status_code == 409
    secret = PullRequestWebhook.objects.get().secret
    assert all(secret in reply.text for reply in replies) and secret not in browser.get(SETTINGS).text
    submit(browser, SETTINGS, "disconnect")
    assert not PullRequestWebhook.objects.exists()


LISTED = [
    {
        "number": 1,
        "url": f"https://{SHOP}/pull/1",
        "state": "MERGED",
        "headRefName": "fix",
        "closedAt": "2026-06-05T12:00:00Z",
    }
    | {"headRepository": {"id": "R_1", "name": "shop"}, "headRepositoryOwner": {"id": "U_1", "login": "ann"}},
    {"number": 2, "url": f"https://{SHOP}/pull/2", "state": "OPEN", "headRefName": "café", "closedAt": None},
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_output_of_gh_is_imported_as_any_shell_saves_it(encoding):
    file = SimpleUploadedFile("prs.json", json.dumps(LISTED, ensure_ascii=False, indent=2).encode(encoding))
    preview = submit(browser_of(admin()), SETTINGS, "load", file=file)
    assert "1 merged" in preview.text and not PullRequest.objects.exists()
    confirm(preview, "load")
    stored = PullRequest.objects.order_by("number").values_list("fork", "branch", "ended_at")
    assert list(stored) == [(FORK, "fix", at(5)), ("", "café", None)]


@pytest.mark.parametrize("content", [b"12\tFix the cart\tfix\tOPEN", b'[{"number": 1}]', b"[]", b"[" * 100_000])
def test_another_file_is_refused_with_the_cause(content):
    reply = submit(browser_of(admin()), SETTINGS, "load", file=SimpleUploadedFile("prs.json", content))
    assert reply.status_code == 400
    assert "This one differs" in reply.text or "lists 0" in reply.text
