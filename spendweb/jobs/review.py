from django.utils import timezone

from spendweb.jobs.app import app, every
from spendweb.reports.weekly_email import send_due


@app.task(name="review.mail")
def mail() -> None:
    send_due(timezone.now())


every(300, "review.mail")
