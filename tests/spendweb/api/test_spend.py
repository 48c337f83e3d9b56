from datetime import timedelta

import pytest

from ingest.ledger import projects
from ingest.ledger.models import Project
from ingest.records import Billing
from spendweb.accounts.models import Organisation
from spendweb.reports.dimensions import DIMENSIONS, Detail, Dimension
from tests.factories import JUNE, bearer, observation, person, record, sonnet_card
from tests.support.pages import rows_of


@pytest.fixture
def spend(db, client):
    sonnet_card()
    headers = bearer(person("lead@example.com", "lead"))
    return lambda **query: client.get(
        "/api/v1/spend", {"from": "2026-06-01", "to": "2026-06-30"} | query, headers=headers
    )


def requests_by(reply, name):
    return {row[name]: row["requests"] for row in reply.json()["rows"]}


def hide_people():
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_tags_and_branches_group_and_filter(spend, zone):
    north, south = (("customer", "north"), ("env", "ci")), (("customer", "50%'"),)
    record(person(), observation(tags=north, branch="fix"), observation(tags=south), observation(), observation())
    assert requests_by(spend(group_by="tag:Customer", tz=zone), "tag:customer") == {"north": 1, "50%'": 1, "": 2}
    filters = [
        {"tag:customer": ["north", "50%'"]},
        {"tag:customer": "north", "tag:env": "ci"},
        {"tag:env": "(none)"},
        {"tag:unused": "x"},
        {"branch": "fix"},
    ]
    assert [spend(tz=zone, **each).json()["totals"]["requests"] for each in filters] == [2, 1, 3, 0, 1]


def test_a_project_is_found_by_its_name_on_screen_and_by_its_former_names(spend):
    record(person(), observation(project="git.example.com/acme/shop"), observation())
    assert spend(project="Acme/Shop").json()["totals"]["requests"] == 1
    for name in ("git.example.com/acme/store", "Storefront"):
        projects.rename(Project.objects.get(), name)
    for name in ("git.example.com/acme/shop", "acme/shop", "acme/store", "Storefront", "Unassigned"):
        assert spend(project=name).json()["totals"]["requests"] == 1, name


def test_a_name_on_screen_that_two_hosts_share_needs_its_host(spend):
    record(person(), *(observation(project=f"{host}.example.com/acme/shop") for host in ("one", "two")))
    assert "Several projects" in spend(project="acme/shop").json()["detail"]


@pytest.mark.parametrize("name", ["project", "team", "user", "cost_centre", "priced_by", "tag:", "tag:a b"])
def test_a_name_that_does_not_exist_is_refused_and_not_zero(spend, name):
    assert spend(**{name: "nobody@example.com"}).status_code == 400


def test_held_requests_are_counted_for_the_range_and_the_reader(spend, client):
    record(person(), observation(input=10**9), observation(input=10**9, occurred_at=JUNE - timedelta(days=30)))
    assert (spend().json()["held_requests"], spend().json()["totals"]["requests"]) == (1, 0)
    other = client.get("/api/v1/spend?from=2026-01-01", headers=bearer(person("bob@example.com")))
    assert other.json()["held_requests"] == 0
    hide_people()
    assert spend(to="2026-06-02").json()["held_requests"] == 2  # A range would tell on which day someone worked.


def test_a_withheld_cost_type_is_null_and_never_zero(spend):
    for number in range(5):
        record(person(f"p{number}@example.com"), observation(declared=Billing.SUBSCRIPTION))
    record(person(), observation())
    hide_people()
    report, (row,) = spend().json(), rows_of(spend(format="csv"))
    assert report["totals"]["measured"] == {"usd": None, "tokens": None}
    assert (row["measured_usd"], row["measured_tokens"], row["subscription_tokens"]) == ("", "", "500000")
    assert "measured usage is left out" in report["withheld"] == row["note"]


def test_a_tag_that_enough_hidden_people_share_keeps_its_row(spend):
    for number in range(11):
        customer = "north" if number < 5 else f"small-{number}"
        record(person(f"p{number}@example.com"), observation(tags=(("customer", customer),)))
    hide_people()
    assert requests_by(spend(group_by="tag:customer"), "tag:customer") == {"north": 5, "Small groups": 6}
    assert spend(**{"tag:customer": "small-7"}).status_code == 403


def test_one_entry_in_the_list_of_dimensions_reaches_the_api_its_schema_and_csv(spend, client, monkeypatch):
    monkeypatch.setitem(
        DIMENSIONS, "family", Dimension("family", "Family", "left(u.model, 6)", detail=Detail.MODEL_DAY)
    )
    record(person(), observation(), observation(model="gpt-5"))
    assert requests_by(spend(group_by="family"), "family") == {"claude": 1, "gpt-5": 1}
    assert [row["family"] for row in rows_of(spend(group_by="family", family="claude", format="csv"))] == ["claude"]
    client.force_login(person())
    assert "Only usage whose family" in client.get("/api/schema").text
