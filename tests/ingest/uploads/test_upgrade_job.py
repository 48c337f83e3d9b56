from datetime import timedelta

from ingest.ledger import rollups
from ingest.ledger.models import Job, QuarterHourRollup, Request
from ingest.uploads import upgrade
from ingest.uploads.jobs import run_waiting_jobs
from tests.factories import JUNE, finish_jobs, observation, overwrite, person, record, sonnet_card


def test_the_upgrade_reports_progress_and_resumes_where_it_stopped_while_usage_arrives(db, monkeypatch):
    sonnet_card()
    for email in ("ann@example.com", "bob@example.com"):
        record(person(email), *(observation(branch="fix", occurred_at=JUNE + timedelta(weeks=n)) for n in range(2)))
    QuarterHourRollup.objects.update(branch="")  # As format version 1 left them.
    Job.objects.create(kind=Job.Kind.UPGRADE)
    refill, refilled = upgrade.refill_quarter_hours, []

    def stop_once(*stretch):
        count = refill(*stretch)
        refilled.append(stretch)
        if len(refilled) == 3:
            raise RuntimeError
        return count

    monkeypatch.setattr(upgrade, "refill_quarter_hours", stop_once)
    run_waiting_jobs()
    assert (Job.objects.get().percent_done, "RuntimeError" in Job.objects.get().error) == (50, True)

    record(person("bob@example.com"), observation(branch="fix"))
    overwrite(Request.objects.all(), column="estimated")
    finish_jobs()
    assert (len(refilled), refilled[2] == refilled[3]) == (5, True)
    assert set(rollups.verify().values()) == {0}
