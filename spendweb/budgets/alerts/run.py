"""Shared state for one run of an alert check."""

from collections.abc import Iterable
from datetime import datetime

from spendweb.accounts.models import Organisation
from spendweb.budgets.alerts.outbox import store
from spendweb.budgets.models import Alert, AlertSchedule, AlertState
from spendweb.visibility import Viewer


class AlertRun:
    """It lives in the transaction that locks the schedule, so that states and alerts commit together or not at all."""

    def __init__(self, schedule: AlertSchedule, now: datetime) -> None:
        self.now = now
        self.organisation = Organisation.current()
        self.system = Viewer.system(self.organisation)
        self.alerts = 0
        self._schedule = schedule
        self._before = {state.key: state for state in schedule.states.all() if state.until is None or state.until > now}
        self._after = {key: state for key, state in self._before.items() if state.until}

    def level(self, key: str) -> int:
        """How far this had alerted before the run; 0 if not at all."""
        return self._before[key].level if key in self._before else 0

    def remember(self, key: str, level: int = 1, until: datetime | None = None) -> None:
        """Without `until`, it is forgotten by the first run that does not remember it again."""
        self._after[key] = AlertState(key=key, schedule=self._schedule, level=level, until=until)

    def fire(self, alert: Alert, group: Iterable[int] = ()) -> None:
        store(alert, Viewer.lead(self.organisation), self.now, group)
        self.alerts += 1

    def finish(self) -> None:
        self._schedule.states.exclude(key__in=self._after).delete()
        changed = [state for key, state in self._after.items() if state.level != self.level(key)]
        AlertState.objects.bulk_create(
            changed, update_conflicts=True, unique_fields=["key"], update_fields=["level", "until"]
        )
        self._schedule.ran_at = self.now
        self._schedule.save()
