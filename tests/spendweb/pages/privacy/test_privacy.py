import json

import pytest
from django.apps import apps
from django.utils import timezone
from django.utils.html import escape

from ingest.records import Channel, Mark, MarkKind, SessionFacts, SessionTotal
from ingest.sources.registry import allowed_fields
from spendweb.accounts import organisation, people
from spendweb.accounts.models import Organisation, Token, User
from spendweb.pages.privacy.catalogue import described
from tests.factories import JUNE, bearer, observation, person, record

pytestmark = pytest.mark.django_db


def test_the_page_lists_every_allowed_field_and_the_current_retention(client):
    organisation.update({"upload_retention_days": 17}, now=JUNE, actor=None)
    client.force_login(person())
    page = client.get("/privacy").text
    assert all(f"<code>{escape(field)}</code>" in page for fields in allowed_fields().values() for field in fields)
    assert "17 days" in page
    assert "folder, remote" in page


def test_every_table_that_points_at_a_person_is_described():
    personal = {m for m in apps.get_models() if any(field.related_model is User for field in m._meta.fields)}
    assert personal <= {table.model for table in described(Organisation.current())}


def test_switching_is_shown_to_a_member_on_every_page(client):
    client.force_login(person())
    before = client.get("/account/tokens").text
    admin = person("root@example.com", "admin")
    for visible in (False, True):
        organisation.update({"people_visible": visible}, now=timezone.now(), actor=admin)
    assert client.get("/account/tokens").text.count('href="/privacy"') == before.count('href="/privacy"') + 1
    page = client.get("/privacy").text
    assert "hidden by root@example.com" in page
    assert "made visible by root@example.com" in page


def test_an_export_has_all_of_ones_own_rows_readable_and_no_secret_or_other_person(client):
    ann, bob = people.find_or_create("ann@example.com"), people.find_or_create("bob@example.com")
    usage = {"id": "sent-1", "at": JUNE.isoformat(), "provider": "acme", "model": "m", "counted_by": "client"}
    client.post(
        "/api/v1/usage", {"records": [usage | {"tokens": {"input": 1}}]}, "application/json", headers=bearer(ann)
    )
    total = SessionTotal("claude-code", "s1", "t", Channel.TRANSCRIPT, JUNE, "anthropic", (("m", (0,) * 6),))
    record(
        ann,
        *(observation(session="s1") for _ in range(501)),
        sessions=[SessionFacts("claude-code", "s1", folder="/src/shop", folder_at=JUNE)],
        marks=[Mark("claude-code", "s1", MarkKind.TURN, JUNE)],
        totals=[total],
    )
    record(bob, observation(branch="bobs-branch"))
    client.force_login(ann)

    reply = client.get("/account/export")
    text = reply.getvalue().decode()

    assert reply.streaming
    rows = {}
    for row in map(json.loads, text.splitlines()):
        rows.setdefault(row["table"], []).append(row)
    assert len(rows["ledger_request"]) == 501
    assert rows["ledger_request"][0]["observed"][0]["input"] == 100_000
    assert rows["ledger_agentsession"][0]["facts"]["folder"] == "/src/shop"
    assert rows["ledger_runningtotal"][0]["total"]["provider"] == "anthropic"
    assert rows["ledger_sessionmark"][0]["kind"] == "turn"
    assert rows["uploads_uploadchunk"][0]["body"][0]["rows"][0]["id"] == "sent-1"
    assert rows["audit_entry"][-1]["subject"] == "Their own data"
    assert not any(secret in text for secret in ("bob@", "bobs-branch", ann.password, Token.objects.get().digest))
