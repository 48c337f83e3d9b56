"""Runs the alert checks. Many workers may call it many times a second, and each check still keeps its own interval."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import transaction

from spendweb.budgets.alerts.billing import check_seat_holders, check_unpriced_models
from spendweb.budgets.alerts.outbox import forget_old
from spendweb.budgets.alerts.run import AlertRun
from spendweb.budgets.alerts.runaways import check_runaways
from spendweb.budgets.alerts.thresholds import check_forecasts, check_thresholds
from spendweb.budgets.models import AlertSchedule

logger = logging.getLogger(__name__)

CLOCK_SET_BACK = timedelta(minutes=1)  # A run that far in the future must not silence the next ones.
CHECKS: dict[str, tuple[Callable[[AlertRun], None], timedelta]] = {
    "runaways": (check_runaways, timedelta(seconds=4)),
    "thresholds": (check_thresholds, timedelta(seconds=4)),
    "unpriced models": (check_unpriced_models, timedelta(seconds=25)),
    "seat holders": (check_seat_holders, timedelta(seconds=25)),
    "forecasts": (check_forecasts, timedelta(minutes=5)),
    "old alerts": (lambda run: forget_old(run.now), timedelta(hours=1)),
}


def evaluate(now: datetime) -> int:
    """Store the alerts that are due, and say how many."""
    ran_at = dict(AlertSchedule.objects.values_list("name", "ran_at"))
    if CHECKS.keys() - ran_at.keys():
        AlertSchedule.objects.bulk_create([AlertSchedule(name) for name in CHECKS], ignore_conflicts=True)
    alerts = 0
    for name, (_, interval) in CHECKS.items():
        if _is_due(ran_at.get(name), interval, now):
            try:
                alerts += _run(name, now)
            except Exception:
                logger.exception("The alert check for %s failed and will run again", name)  # The others still run.
    return alerts


def _is_due(ran_at: datetime | None, interval: timedelta, now: datetime) -> bool:
    return ran_at is None or not -CLOCK_SET_BACK < now - ran_at < interval


@transaction.atomic
def _run(name: str, now: datetime) -> int:
    check, interval = CHECKS[name]
    schedule = AlertSchedule.objects.select_for_update(skip_locked=True).filter(name=name).first()
    if schedule is None or not _is_due(schedule.ran_at, interval, now):
        return 0
    run = AlertRun(schedule, now)
    check(run)
    run.finish()
    return run.alerts
