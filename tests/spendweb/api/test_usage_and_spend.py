import csv
import io
import json

import pytest
from django.db import OperationalError

from ingest.uploads.digest import digest_waiting
from ingest.uploads.models import Upload, UploadChunk
from spendweb.accounts.models import Organisation
from spendweb.audit.models import Entry
from tests.factories import bearer, person, sonnet_card

RECORD = {
    "id": "1",
    "at": "2026-06-12T12:00:00Z",
    "provider": "anthropic",
    "model": "claude-sonnet-4-6",
    "counted_by": "provider",
    "tokens": {"input": 100_000},
}
JUNE = {"from": "2026-06-01", "to": "2026-06-30"}


@pytest.fixture
def headers(db):
    sonnet_card()
    return bearer(person(), billing="metered")


def post(client, headers, *records):
    return client.post("/api/v1/usage", {"records": records}, content_type="application/json", headers=headers)


def spend(client, headers, **query):
    return client.get("/api/v1/spend", JUNE | query, headers=headers)


def test_reported_usage_is_pending_and_then_priced(client, headers):
    assert post(client, headers, RECORD, RECORD | {"id": "2", "billing": "subscription"}).status_code == 202
    assert spend(client, headers).json()["pending_jobs"] == 1
    digest_waiting()
    assert spend(client, headers, group_by="user,project").json()["rows"] == [
        {
            "user": "ann@example.com",
            "project": "Unassigned",
            "requests": 2,
            "tokens": {"input": 200_000, "cache_read": 0, "cache_write": 0, "cache_write_long": 0, "output": 0},
            "measured": {"usd": "0.3", "tokens": 100_000},
            "estimated": {"usd": "0", "tokens": 0},
            "subscription": {"tokens": 100_000, "list_value_usd": "0.3"},
            "unpriced": {"tokens": 0},
            "requests_without_counts": 0,
        }
    ]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"tokens": {"input": -5}}, "records[1].tokens.input"),
        ({"tokens": {"output": 10**30}}, "records[1].tokens.output"),
        ({"tokens": {"cache_write_5m": 5}}, "cache_write_5m"),
        ({"at": "2026-06-12T12:00:00"}, "records[1].at"),
        ({"at": "9999-01-01T00:00:00Z"}, "records[1].at"),
        ({"at": "0001-01-01T00:00:00+14:00"}, "records[1].at"),
        ({"model": "a\0b"}, "records[1].model"),
        ({"cost_usd": "NaN", "cost_kind": "exact"}, "records[1].cost_usd"),
        ({"cost_usd": "1"}, "records[1].cost_kind"),
    ],
)
def test_one_bad_record_refuses_all_and_is_named(client, headers, change, named):
    reply = post(client, headers, RECORD, RECORD | change)
    assert (reply.status_code, named in reply.json()["detail"]) == (400, True)
    assert (UploadChunk.objects.count(), Upload.objects.get().refusal) == (0, reply.json()["detail"])


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"\xff{", 400), (b'{"x":' + b"[" * 100_000, 400), (b" " * (2**24 + 1), 413)],
    ids=["broken", "deep", "large"],
)
def test_a_body_that_is_no_records_is_refused(client, headers, body, status):
    assert client.post("/api/v1/usage", body, content_type="application/json", headers=headers).status_code == status


def test_a_byte_order_mark_and_a_count_with_a_point_change_nothing(client, headers):
    body = json.dumps({"records": [RECORD | {"tokens": {"input": 100_000.0}}]}).encode("utf-8-sig")
    client.post("/api/v1/usage", body, content_type="application/json", headers=headers)
    digest_waiting()
    assert spend(client, headers).json()["totals"]["measured"]["usd"] == "0.3"


def test_filters_take_names_and_a_remote_has_one_project(client, headers):
    remotes = ("git@git.example.com:acme/shop.git", "https://user:secret@git.example.com/acme/shop")
    post(client, headers, RECORD, *(RECORD | {"id": remote[:3], "project": remote} for remote in remotes))
    digest_waiting()
    counts = [
        spend(client, headers, project=name).json()["totals"]["requests"]
        for name in ("git.example.com/acme/shop", "Unassigned")
    ]
    assert (counts, spend(client, headers, project="none").status_code) == ([2, 1], 400)
    assert spend(client, headers, user="ANN@example.com").json()["totals"]["requests"] == 3


def test_a_member_cannot_tell_a_colleague_from_a_stranger(client, headers):
    person("bob@example.com")
    assert {spend(client, headers, user=f"{name}@example.com").status_code for name in ("bob", "nobody")} == {403}


def test_a_total_of_too_few_hidden_people_is_withheld_and_not_zero(client, headers):
    post(client, headers, RECORD)
    digest_waiting()
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})
    lead = bearer(person("lead@example.com", "lead"))
    report = spend(client, lead).json()
    assert (report["totals"], report["rows"], "fewer than 5" in report["withheld"]) == (None, [], True)
    assert spend(client, lead, agent="api").status_code == 403


@pytest.mark.parametrize(
    "query",
    [
        {"from": "June"},
        {"to": "2026-05-01"},
        {"to": "9999-12-31"},
        {"tz": "../etc"},
        {"group_by": "id"},
        {"usr": "x"},
        {"model": "\0"},
    ],
)
def test_a_bad_report_is_refused_with_a_message(client, headers, query):
    reply = spend(client, headers, **query)
    assert (reply.status_code, list(reply.json())) == (400, ["detail"])


def test_csv_keeps_text_as_text_and_is_audited(client, headers):
    post(client, headers, RECORD | {"project": "=1+1"})
    digest_waiting()
    sheet = spend(client, headers | {"Accept": "text/csv"}, group_by="project", format="csv").getvalue()
    (row,) = csv.DictReader(io.StringIO(sheet.decode("utf-8-sig")))
    assert (row["project"], row["measured_usd"], row["unpriced_tokens"]) == ("'=1+1", "0.3", "0")
    assert Entry.objects.filter(area="exports").count() == 1


def test_a_token_over_its_rate_is_told_when_to_return(client, headers, settings):
    settings.TOKEN_CALLS_PER_MINUTE = 1
    refusal = next(reply for reply in (post(client, headers) for _ in range(3)) if reply.status_code != 202)
    assert (refusal.status_code, 0 < int(refusal["Retry-After"]) <= 60) == (429, True)


def test_an_absent_database_asks_the_sender_to_retry(client, headers, monkeypatch):
    def away(*_):
        raise OperationalError

    monkeypatch.setattr("spendweb.accounts.tokens.authenticate", away)
    reply = post(client, headers, RECORD)
    assert (reply.status_code, reply["Retry-After"]) == (503, "5")
