"""The installation's state in Prometheus's terms. Read from Postgres and Redis, so any web process gives the same."""

from collections.abc import Iterator
from datetime import datetime

from django.db import Error
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from spendweb.jobs import status


class Installation(Collector):
    """What cannot be known while a server is away is left out, and not given as 0."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    def collect(self) -> Iterator[Metric]:
        yield from self._from_postgres()
        yield from self._from_redis()

    def _from_postgres(self) -> Iterator[Metric]:
        try:
            backlog, storage = status.backlog(self.now), status.storage()
        except Error:
            yield _gauge("postgres_up", "Whether Postgres answers.", False)
            return
        yield _gauge("postgres_up", "Whether Postgres answers.", True)
        yield _gauge("uploads_waiting", "Accepted uploads that are not in the figures yet.", backlog.uploads_waiting)
        yield _gauge("queue_age_seconds", "How long the oldest upload has waited.", backlog.oldest_upload_seconds)
        yield _gauge("uploads_failed", "Uploads that failed.", backlog.uploads_failed)
        yield _gauge("repricings_waiting", "Price changes that are not in the figures yet.", backlog.repricings_waiting)
        yield _gauge("ledger_jobs", "Upgrades, recounts, voids and merges in progress.", backlog.ledger_jobs)
        yield _gauge("alerts_waiting", "Alert deliveries that are due or will be retried.", backlog.alerts_waiting)
        yield _gauge("alerts_failed", "Alerts of the last 31 days that a receiver did not get.", backlog.alerts_failed)
        yield _gauge("database_bytes", "Size of the database.", storage.database_bytes)
        sizes = GaugeMetricFamily("spendweb_table_bytes", "Size of a table with its indexes.", labels=["table"])
        for table in storage.tables:
            sizes.add_metric([table.name], table.size_bytes)
        yield sizes

    def _from_redis(self) -> Iterator[Metric]:
        processes = status.processes(self.now)
        yield _gauge("redis_up", "Whether Redis answers.", processes is not None)
        if processes is None:
            return
        alive = GaugeMetricFamily("spendweb_processes", "Processes with a recent heartbeat.", labels=["role"])
        ages = GaugeMetricFamily("spendweb_heartbeat_age_seconds", "Age of the newest heartbeat.", labels=["role"])
        for heartbeat in processes.heartbeats:
            alive.add_metric([heartbeat.role], len(heartbeat.hosts))
            if heartbeat.age_seconds is not None:
                ages.add_metric([heartbeat.role], heartbeat.age_seconds)
        failures = CounterMetricFamily("spendweb_task_failures", "Tasks that raised an error.", labels=["task"])
        for task, count in processes.task_failures.items():
            failures.add_metric([task], count)
        yield from (alive, ages, failures)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"spendweb_{name}", meaning, value)
