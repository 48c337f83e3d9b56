import pytest

from pricing.book.models import Card
from spendweb.accounts.models import Organisation
from tests.factories import bearer, person, record
from tests.support.pricing import acme, add_card, at, costs

CARD = {"provider": "acme", "model": "acme-1", "valid_from": "2026-04-01T00:00:00Z", "rates": {"input": "2.50"}}


@pytest.fixture
def admin(db):
    return bearer(person("boss@example.com", "admin"))


def post(client, headers, path="", **fields):
    return client.post(f"/api/v1/prices{path}", CARD | fields, content_type="application/json", headers=headers)


def test_a_card_is_previewed_added_listed_and_withdrawn(client, admin):
    record(person(), acme("2026-03-10"), acme("2026-04-10"))
    assert post(client, admin, "/preview").json()["after"]["measured"] == {"requests": 1, "tokens": 10**6, "usd": "2.5"}
    assert costs() == [None, None]
    added = post(client, admin)
    assert (added.status_code, added.json()["rates"]["output"], costs()) == (201, None, [None, 2.5])
    assert client.get("/api/v1/prices?provider=Acme", headers=bearer(person())).json() == [added.json()]
    assert client.delete(f"/api/v1/prices/{added.json()['id']}", headers=admin).status_code == 204
    assert costs() == [None, None]


def test_a_date_alone_is_midnight_in_the_organisations_zone(client, admin):
    Organisation.objects.update_or_create(pk=1, defaults={"time_zone": "Asia/Kolkata"})
    post(client, admin, valid_from="2026-04-01")
    assert Card.objects.get(provider="acme").valid_from == at("2026-03-31T18:30")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rates": {"input": "-1"}}, "rates.input"),
        ({"rates": {"input": "NaN"}}, "rates.input"),
        ({"rates": {"input": "1e400"}}, "rates.input"),
        ({"rates": {"inptu": "1"}}, "rates.inptu: No such field"),
        ({"rates": {}}, "at least one rate"),
        ({"rates": None}, "rates"),
        ({"rates": {"input": "0.000003"}}, "Per million tokens that is 3."),
        ({"valid_from": "2026-02-30"}, "valid_from"),
        ({"valid_from": "0001-01-01T00:00:00+14:00"}, "valid_from"),
        ({"valid_to": "2026-03-01"}, "end must be after the start"),
        ({"model": "a\0"}, "model"),
        ({"model": "[1m]"}, "model"),
        ({"above_tokens": 10**30}, "above_tokens"),
    ],
)
def test_a_bad_card_is_refused_by_name(client, admin, fields, message):
    reply = post(client, admin, **fields)
    assert (reply.status_code, Card.objects.filter(provider="acme").count()) == (400, 0)
    assert message in reply.json()["detail"]


def test_a_very_low_rate_can_be_confirmed_and_a_start_is_taken_once(client, admin):
    assert post(client, admin, rates={"input": "0.0005"}, low_rates_meant=True).status_code == 201
    assert "Another price" in post(client, admin).json()["detail"]


def test_only_an_admin_changes_prices(client, db):
    lead = bearer(person(role="lead"))
    assert (post(client, lead).status_code, post(client, lead, "/preview").status_code) == (403, 403)
    assert client.delete(f"/api/v1/prices/{add_card().pk}", headers=lead).status_code == 403


def test_a_preview_does_not_give_away_a_hidden_persons_figures(client, admin):
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})
    record(person(), acme("2026-04-10"))
    assert post(client, admin, "/preview").status_code == 403
