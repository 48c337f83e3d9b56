from decimal import Decimal

import pytest
from django.db import DatabaseError, connection

from spendweb.audit.log import record
from spendweb.audit.models import Entry
from spendweb.audit.redaction import forget
from spendweb.audit.search import matching_all
from tests.factories import person

pytestmark = pytest.mark.django_db
ERASING = "SET LOCAL spendweb.erasing = 'on';"


@pytest.fixture
def entry():
    return record("ann@example.com", "prices", "change", "acme-1", {"input": Decimal(3)}, {"input": Decimal(2)})


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM audit_entry",
        "TRUNCATE audit_entry CASCADE",
        "UPDATE audit_entry SET actor = '[erased]'",
        f"{ERASING} DELETE FROM audit_entry",
        f"{ERASING} UPDATE audit_entry SET actor = 'bob@example.com'",
        f"{ERASING} UPDATE audit_entry SET actor = '%'",
        f"{ERASING} UPDATE audit_entry SET at = at - interval '1 day'",
        f"{ERASING} UPDATE audit_entry SET after = before",
        f"{ERASING} UPDATE audit_entry SET after = NULL",
    ],
)
def test_postgres_refuses_to_delete_or_rewrite_an_entry(entry, statement):
    with pytest.raises(DatabaseError, match="append-only"), connection.cursor() as cursor:
        cursor.execute(statement)


def test_search_needs_every_word_anywhere_in_the_entry(entry):
    record(None, "settings", "change", "organisation", after={"name": "Acme\0"})
    assert matching_all(["ACME"]).count() == 2
    assert list(matching_all(["acme", "ann@", "input"])) == [entry]
    assert entry.changes == [("input", "3", "2")]


def test_forgetting_blanks_one_person_and_nobody_else():
    record("ann@example.com", "plans", "add seat", "Claude Max for joann@example.com", after={"note": '100%_ "a\\b"'})
    record(None, "people", "change", "ann@example.com", {"name": "Max"}, {"name": 'Ann "A" Lée'})
    record(None, "budgets", "add", 'For Ann "A" Lée', after={"who": ["ann@example.com.au"]})
    forget(["ann@example.com"], ["Max", 'Ann "A" Lée'])
    assert list(Entry.objects.order_by("pk").values_list("actor", "subject", "before", "after")) == [
        ("[erased]", "Claude Max for joann@example.com", None, {"note": '100%_ "a\\b"'}),
        ("", "[erased]", {"name": "[erased]"}, {"name": "[erased]"}),
        ("", "For [erased]", None, {"who": ["ann@example.com.au"]}),
    ]


def test_forgetting_spares_a_namesake():
    person("other@example.com", name="Ann Lee")
    for subject in ("ann@example.com", "other@example.com", "For Ann Lee"):
        record("ann@example.com", "people", "create", subject, after={"name": "Ann Lee"})
    forget(["ann@example.com"], ["Ann Lee"])
    assert list(Entry.objects.order_by("pk").values_list("actor", "subject", "after__name")) == [
        ("[erased]", "[erased]", "[erased]"),
        ("[erased]", "other@example.com", "Ann Lee"),
        ("[erased]", "For Ann Lee", "Ann Lee"),
    ]
