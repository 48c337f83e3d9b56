import pytest

from ingest.ledger.rollups import rollup_zone
from spendweb.accounts.models import Organisation, Token
from spendweb.audit.models import Entry
from tests.factories import bearer, person

pytestmark = pytest.mark.django_db


@pytest.fixture
def call(client):
    admin = bearer(person("root@example.com", "admin"))

    def call(method, path, body=None, headers=admin):
        return getattr(client, method)(f"/api/v1/{path}", body, content_type="application/json", headers=headers)

    return call


def test_a_minted_token_only_pushes_even_for_an_admin(call):
    secret = call("post", "tokens", {"email": "Root@example.com", "billing": "metered"}).json()["token"]
    push = {"Authorization": f"Bearer {secret}"}
    assert call("get", "me", headers=push).json() == {
        "send_only": False,
        "email": "root@example.com",
        "role": "member",
        "billing": "metered",
        "organisation": "",
        "time_zone": "UTC",
    }
    assert call("post", "tokens", {"email": "bob@example.com"}, push).status_code == 403
    assert call("patch", "organisation", {"people_visible": False}, push).status_code == 403


def test_a_collector_token_can_belong_to_a_new_bot(call):
    assert call("post", "tokens", {"email": "otel@example.com", "collector": True, "bot": True}).status_code == 201
    assert Token.objects.get(is_collector=True).user.is_bot


def test_settings_change_one_at_a_time_and_are_audited(call):
    call("patch", "organisation", {"time_zone": "Asia/Kolkata"})
    reply = call("patch", "organisation", {"people_visible": False}).json()
    assert reply == {
        "name": "",
        "time_zone": "Asia/Kolkata",
        "people_visible": False,
        "upload_retention_days": 90,
        "request_retention_months": None,
    }
    assert rollup_zone() == "Asia/Kolkata"
    assert [(entry.actor, entry.changes) for entry in Entry.objects.exclude(area="tokens")] == [
        ("root@example.com", [("people_visible", True, False)]),
        ("root@example.com", [("time_zone", "UTC", "Asia/Kolkata")]),
    ]


@pytest.mark.parametrize(
    ("method", "path", "body", "named"),
    [
        ("patch", "organisation", {"people_visibel": False}, "people_visibel"),
        ("patch", "organisation", {"people_visible": False, "time_zone": "Berlin"}, "time_zone"),
        ("patch", "organisation", {"upload_retention_days": 10**30}, "upload_retention_days"),
        ("patch", "organisation", {"name": "a\0"}, "name"),
        ("patch", "organisation", [1], "dictionary"),
        ("post", "tokens", {"email": "ann"}, "email"),
        ("post", "tokens", {"email": "ann@example.com", "billing": "free"}, "billing"),
        ("post", "tokens", {"email": "ann@example.com", "expires_at": "2020-01-01T00:00:00Z"}, "future"),
    ],
)
def test_a_bad_body_is_named_and_changes_nothing(call, method, path, body, named):
    reply = call(method, path, body)
    assert (reply.status_code, named in reply.text) == (400, True)
    assert (Organisation.current().people_visible, Token.objects.count()) == (True, 1)
