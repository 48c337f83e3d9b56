"""The task that keeps findings, session times and the cost of pull requests up to date."""

from spendweb.insights.refresh import refresh
from spendweb.jobs.app import app, every
from spendweb.jobs.wake import wake

TURN_SECONDS = 2  # Then it goes to the back of the queue, so that a backfill holds up no alert.


@app.task(name="insights.refresh")
def refresh_insights() -> None:
    if refresh(TURN_SECONDS):
        wake("insights.refresh")


every(30, "insights.refresh")
