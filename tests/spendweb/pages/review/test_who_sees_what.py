from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import pytest

from ingest.ledger.models import AgentSession, Project, Request
from spendweb.accounts import organisation
from spendweb.accounts.models import Membership, Team
from tests.factories import JUNE, observation, person, record, sonnet_card

WEEK = "period=week&on=2026-06-08"
LISTS = ("/", "/me", "/sessions", "/requests", "/review.csv")


@pytest.fixture
def bob(db):
    """He spent $23.10, and Ann $0.30."""
    sonnet_card()
    user, team = person("bob@example.com"), Team.objects.create(name="Skunkworks")
    Membership.objects.create(user=user, team=team, first_day=date(2026, 1, 1))
    record(user, observation(project="skunk", session="bobs", input=7_700_000))
    record(person("ann@example.com"), observation(project="shop", session="anns"))
    return SimpleNamespace(
        user=user.pk,
        team=team.pk,
        project=Project.objects.get(name="skunk").pk,
        session=AgentSession.objects.get(key="bobs").pk,
        request=Request.objects.get(user=user).pk,
    )


def addresses(bob):
    own_pages = (f"/people/{bob.user}", f"/teams/{bob.team}", f"/projects/{bob.project}", f"/sessions/{bob.session}")
    filters = (f"user={bob.user}", f"team={bob.team}", f"project={bob.project}", f"session={bob.session}")
    narrowed = [f"{path}?{WEEK}&{each}" for path in own_pages for each in ("", "csv=requests", "csv=model")]
    narrowed += [f"/requests/{bob.request}"]
    narrowed += [f"{path}?{WEEK}&{each}&{form}" for path in LISTS for each in filters for form in ("", "format=csv")]
    options = ("", "format=csv", "stack=user", "table=people", "table=teams", "bot=no", "stack=branch", "table=branch")
    return narrowed + [
        f"{path}?{WEEK}&{each}" for path in (*LISTS, "/coverage", "/models/claude-sonnet-4-6") for each in options
    ]


def leaks(client, bob, secrets):
    found = []
    for address in addresses(bob):
        reply = client.get(address, follow=True)
        assert reply.status_code in (200, 400, 403, 404), address
        body = reply.getvalue().decode()
        found += [(address, secret) for secret in secrets if secret in body]
    return found


def hide_people():
    organisation.update({"people_visible": False}, now=JUNE, actor=None)


def test_a_lead_sees_what_the_other_tests_look_for(client, bob):
    client.force_login(person("lead@example.com", "lead"))
    page = client.get(f"/?{WEEK}").text
    assert all(secret in page for secret in ("$23.10", "$23.40", "bob@", "skunk", "Skunkworks"))


def test_a_member_lands_on_their_own_usage_and_reaches_nobody_elses(client, bob):
    client.force_login(person("ann@example.com"))
    home = client.get(f"/?{WEEK}", follow=True)
    assert (home.request["PATH_INFO"], home.context["totals"].measured_usd) == ("/me", Decimal("0.3"))
    assert leaks(client, bob, ("$23.", ",23.", "7700000", "bob@", "bobs", "skunk", "Skunkworks")) == []


def test_while_people_are_hidden_an_admin_sees_groups_and_bots_but_no_person(client, bob):
    for number in range(10):
        record(person(f"p{number}@example.com"), observation(project="shop" if number < 5 else "docs"))
    record(person("ci@example.com", is_bot=True), observation(session="nightly"))
    hide_people()
    client.force_login(person("admin@example.com", "admin"))
    review = client.get(f"/?{WEEK}")
    assert review.context["totals"].measured_usd == Decimal("26.7")
    assert "Small groups" in review.text
    assert "ci@example.com" in review.text
    assert [line.session.key for line in client.get(f"/sessions?{WEEK}").context["lines"]] == ["nightly"]
    assert leaks(client, bob, ("$23.10", ",23.1,", "7700000", "bob@", "bobs")) == []


def test_a_small_hidden_organisation_gets_an_explanation_and_each_their_own_page(client, bob):
    hide_people()
    lead = person("lead@example.com", "lead")
    record(lead, observation(session="mine"))
    client.force_login(lead)
    home = client.get("/")
    assert (home.status_code, "Too few people to show" in home.text) == (200, True)
    assert client.get("/me").context["totals"].measured_usd == Decimal("0.3")
    assert client.get(f"/sessions/{AgentSession.objects.get(key='mine').pk}").status_code == 200
    assert client.get(f"/sessions?{WEEK}").context["totals"].measured_usd == Decimal("0.3")
