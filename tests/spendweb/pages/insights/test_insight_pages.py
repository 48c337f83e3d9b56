import re
from decimal import Decimal
from html import unescape

import pytest

from spendweb.insights.models import Attempt
from spendweb.insights.outcomes import record_outcome
from spendweb.insights.refresh import refresh
from tests.factories import JUNE, person
from tests.support.pricing import load_book
from tests.support.studied import change_organisation, lead, people, session

WEEK = "?period=week&on=2026-06-12"
WASTEFUL = ({"cache_write": 50_000}, {"cache_write": 52_000, "pause": 10}, {"cache_write": 54_000, "pause": 10})


@pytest.fixture(autouse=True)
def prices(db):
    load_book("anthropic")


def text(client, user, url, status=200):
    refresh()
    client.force_login(user)
    reply = client.get(url)
    assert reply.status_code == status
    return " ".join(reply.text.split())


def cards(client, user, url):
    return [text(client, user, unescape(card)) for card in re.findall('data-later="(.+?)"', text(client, user, url))]


def test_the_review_fetches_its_top_three_findings(client):
    session(*WASTEFUL)
    (card,) = cards(client, lead(), f"/{WEEK}")
    assert re.findall(r'#(\w+)">', card) == ["idle", "longer_cache", "prefix"]  # $0.352, $0.230 and $0.225.
    assert "$0.35" in card  # 102K × 3.45.


def test_project_and_person_pages_say_for_how_many_sessions_active_time_is_unknown(client):
    shown = session(*WASTEFUL)
    for path in (f"/projects/{shown.place.project_id}", f"/people/{shown.user_id}"):
        card = cards(client, lead(), path + WEEK)[0]
        assert "20 min" in card
        assert "Unknown for 1 of 1" in card


def test_findings_name_no_session_of_a_hidden_person(client):
    sessions = [session(*WASTEFUL, user=user) for user in people(5)]
    assert f'/sessions/{sessions[0].pk}"' in text(client, lead(), f"/findings{WEEK}")
    change_organisation(people_visible=False)
    page = text(client, lead(), f"/findings{WEEK}")
    assert "$1.76" in page
    assert "/sessions/" not in page
    for path in ("/findings", "/findings/top", "/session-time", "/tasks", "/tasks/branches"):
        text(client, lead(), f"{path}{WEEK}&user={sessions[0].user_id}", 403)


def test_a_flat_rate_can_be_given_and_a_bad_one_is_named(client):
    session({"input": 1_000_000})
    assert "3.0×" in text(client, lead(), f"/findings{WEEK}&flat_input=9")
    assert "Enter a number" in text(client, lead(), f"/findings{WEEK}&flat_input=NaN", 400)


def test_every_page_opens_before_there_is_any_usage(client):
    for path in ("/findings", "/findings/top", "/session-time", "/tasks", "/tasks/branches", "/forecast"):
        text(client, person(), path)
    assert "only an example" in text(client, person(), "/estimate")


def test_the_estimate_page_compares_models_and_reads_separators(client):
    query = "prefix=15,000&growth=2.000&output=500&turns=50&on=2026-06-12&model1=claude-opus-4-8&model2=<b>x"
    page = text(client, person(), f"/estimate?{query}")
    assert all(words in page for words in ("~$17.13", "~$2.94", "~$3.37", "&lt;b&gt;x", "The model has no price"))
    for bad in ("turns=0", "on=0001-01-01", "model1=%00", "project=99999999999999999999"):
        text(client, person(), f"/estimate?{bad}", 400)


def test_the_session_page_shows_the_estimate_beside_the_actual_cost(client):
    shown = session(*WASTEFUL, {"input": 1_000_000, "subagent": "explore"})
    page = text(client, person(), f"/sessions/{shown.pk}")
    assert "starts at 48,000 tokens and grows by 2,000" in page
    assert "~$0.23" in page  # 54K × 3.75 and 102K × 0.30.
    assert "2.5× the estimate" in page  # Really 156K × 3.75.


def test_an_outcome_is_recorded_and_removed_on_the_session_page(client):
    path = f"/sessions/{session(*WASTEFUL).pk}/outcome"
    client.force_login(lead())
    assert client.post(path, {"task": "a", "outcome": "solved"}).status_code == 404
    client.force_login(person())
    client.post(path, {"task": "<i>a", "outcome": "failed"})
    page = text(client, person(), f"/tasks{WEEK}")
    assert "None solved" in page
    assert "&lt;i&gt;a" in page
    client.post(path, {"task": "<i>a", "outcome": "forget"})
    assert not Attempt.objects.exists()


def test_others_tasks_are_not_listed_to_a_member_or_while_people_are_hidden(client):
    users = people(5)
    for user in users:
        record_outcome(f"task-of-{user.pk}", True, [session(*WASTEFUL, user=user)], JUNE)
    assert text(client, lead(), f"/tasks{WEEK}").count("task-of-") == 5
    assert text(client, users[0], f"/tasks{WEEK}").count("task-of-") == 1
    change_organisation(people_visible=False)
    page = text(client, lead(), f"/tasks{WEEK}")
    assert "task-of-" not in page


def test_cost_by_branch_needs_no_outcomes(client):
    session({"input": 1_000_000, "branch": "fix-cart"}, {"input": 2_000_000, "branch": "main"})
    assert re.search(r"fix-cart.*\$3\.00", text(client, lead(), f"/tasks/branches{WEEK}"))
    client.force_login(lead())
    assert b"fix-cart" in client.get(f"/tasks/branches{WEEK}&format=csv").getvalue()


def test_findings_say_when_they_replace_a_providers_charge_with_list_prices(client):
    session(*WASTEFUL)
    assert "price list, also for" not in text(client, lead(), f"/findings{WEEK}")
    session(*WASTEFUL, key="s2", client_usd=Decimal(7), client_usd_is_exact=True)
    assert "reported its own charge ($21.00 in this period)" in text(client, lead(), f"/findings{WEEK}")
    assert "price list, also for" in text(client, lead(), f"/findings/top{WEEK}")


def test_findings_say_that_they_are_partial_until_an_upload_is_worked_off(client):
    session(*WASTEFUL)
    assert "not complete" not in text(client, lead(), f"/findings/top{WEEK}")
    session(*WASTEFUL, key="s2")
    assert all("not complete" in client.get(path + WEEK).text for path in ("/findings", "/findings/top", "/tasks"))


def test_the_flat_rate_comparison_stays_off_the_review(client):
    session({"cache_read": 100_000})
    assert "flat rate" in text(client, lead(), f"/findings{WEEK}")
    assert "flat rate" not in text(client, lead(), f"/findings/top{WEEK}")


def test_a_task_with_unpriced_usage_reads_at_least(client):
    mixed = session({"input": 1_000_000, "model": "claude-haiku-4-5"}, {"input": 900_000, "model": "acme-1"})
    record_outcome("a", True, [mixed], JUNE)
    page = text(client, lead(), f"/tasks{WEEK}")
    assert "at least $1.00" in page and "Not ranked" in page and "Best value" not in page
