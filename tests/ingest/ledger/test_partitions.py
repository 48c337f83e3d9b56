from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from ingest.ledger import retention, rollups
from ingest.ledger.models import Job, PersonDayRollup, Request
from ingest.ledger.parsed import ReceiptCounts
from pricing.book.models import Repricing
from spendweb.accounts.merging import merge
from spendweb.jobs.ledger import analyse
from tests.factories import JUNE, finish_jobs, observation, person, record, sonnet_card

pytestmark = pytest.mark.django_db


def names(query):
    with connection.cursor() as cursor:
        return sorted(name for (name,) in cursor.execute(query).fetchall())


def test_a_partitioned_ledger_counts_reprices_merges_and_drops_detail_as_before():
    indexes = "SELECT indexname FROM pg_indexes WHERE tablename IN ('ledger_request', 'ledger_requestkey')"
    earlier, before = [observation(session="s") for _ in range(20)], names(indexes)
    record(person(), *earlier)
    for count in (2, 4):
        call_command("partition_ledger", partitions=count)
    assert names(indexes) == before
    assert len(names("SELECT DISTINCT tableoid::regclass::text FROM ledger_requestkey")) > 2

    assert record(person(), *earlier, observation()) == ReceiptCounts(new=1, duplicate=20)
    sonnet_card()
    Repricing.objects.get_or_create(cause="A test")
    merge(person(), person("bob@example.com"), actor=None)
    finish_jobs()
    assert set(Request.objects.values_list("user__email", "cost_usd")) == {("bob@example.com", Decimal("0.3"))}
    retention.drop_detail(JUNE + timedelta(days=1))
    assert list(PersonDayRollup.objects.values_list("requests", "cost_usd")) == [(21, Decimal("6.3"))]
    assert set(rollups.verify().values()) == {0}


def test_a_job_keeps_the_statistics_of_a_partitioned_table():
    rows = "SELECT greatest(reltuples, 0) FROM pg_class WHERE relname = 'ledger_request'"
    record(person(), *(observation() for _ in range(17)))
    call_command("partition_ledger", partitions=2)
    record(person(), observation())
    analyse()
    assert names(rows) == [18]


def test_it_waits_for_the_upgrade_which_cannot_index_a_partitioned_table():
    Job.objects.create(kind=Job.Kind.UPGRADE)
    with pytest.raises(CommandError, match="upgrade is still running"):
        call_command("partition_ledger")
