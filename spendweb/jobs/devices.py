"""Deletes expired browser sign-ins, and the checkpoints of machines that are gone."""

from django.utils import timezone

from spendweb.devices import browser_sign_in, checkpoints
from spendweb.jobs.app import app, every


@app.task(name="devices.tidy")
def tidy() -> None:
    browser_sign_in.delete_expired(timezone.now())
    checkpoints.delete_unused(timezone.now())


every(3600, "devices.tidy")
