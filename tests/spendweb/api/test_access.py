import pytest

from spendweb.accounts.models import Token, TokenScope, User
from tests.factories import bearer, person

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("token_role", "owner_role", "effective"),
    [
        ("lead", "finance", "member"),
        ("finance", "lead", "member"),
        ("admin", "finance", "finance"),
        ("finance", "admin", "finance"),
        ("lead", "member", "member"),
    ],
)
def test_a_token_may_do_only_what_both_it_and_its_owner_may(token_role, owner_role, effective):
    assert Token(role=token_role, user=User(role=owner_role)).effective_role == effective


def test_a_send_only_token_reads_no_figure(client):
    headers, report = bearer(person(), scope=TokenScope.SEND), "/api/v1/spend?from=2026-06-01&to=2026-06-30"
    assert client.get("/api/v1/me", headers=headers).json()["send_only"]
    refusal = client.get(report, headers=headers)
    assert (refusal.status_code, "confirm it" in refusal.json()["detail"]) == (403, True)
    assert client.get(report, headers=bearer(person())).status_code == 200


def test_a_header_that_an_exporter_did_not_decode_is_accepted(client):
    undecoded = bearer(person())["Authorization"].replace(" ", "%20")
    assert client.get("/api/v1/me", headers={"Authorization": undecoded}).status_code == 200
