"""How the installation is doing, for the System page and the metrics. Nothing here is about a person."""

from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db import connection
from django.db.models import Min
from redis import RedisError

from ingest.ledger.models import Job
from ingest.ledger.reprice import pending_repricings
from ingest.uploads.models import State, UploadChunk
from ingest.uploads.receipts import failed_uploads, pending_uploads
from spendweb.budgets.alerts.delivery import delivery_health
from spendweb.budgets.models import Delivery, DeliveryState
from spendweb.jobs import heartbeats
from spendweb.jobs.heartbeats import Heartbeat

SLOW_QUEUE_SECONDS = 300


@dataclass(frozen=True)
class Table:
    name: str
    size_bytes: int  # With its indexes.
    rows: int  # Postgres's running estimate.


@dataclass(frozen=True)
class Processes:
    heartbeats: list[Heartbeat]
    task_failures: dict[str, int]


@dataclass(frozen=True)
class Backlog:
    uploads_waiting: int
    oldest_upload_seconds: float  # 0 when none waits.
    uploads_failed: int
    repricings_waiting: int
    alerts_waiting: int
    alerts_failed: int
    ledger_jobs: int

    @property
    def is_slow(self) -> bool:
        return self.oldest_upload_seconds > SLOW_QUEUE_SECONDS


@dataclass(frozen=True)
class Storage:
    postgres_version: str
    database_bytes: int
    tables: list[Table]  # Largest first.


def processes(now: datetime) -> Processes | None:
    """None while Redis is away: then nothing is known about them."""
    try:
        with heartbeats.connected(settings.REDIS_URL) as client:
            latest = [heartbeats.latest(client, role, now.timestamp()) for role in heartbeats.ROLES]
            return Processes(latest, heartbeats.failures(client))
    except RedisError:
        return None


def backlog(now: datetime) -> Backlog:
    oldest = UploadChunk.objects.filter(state=State.WAITING).aggregate(at=Min("received_at"))["at"]
    return Backlog(
        uploads_waiting=pending_uploads(),
        oldest_upload_seconds=max(0, (now - oldest).total_seconds()) if oldest else 0,
        uploads_failed=failed_uploads(),
        repricings_waiting=pending_repricings(),
        alerts_waiting=Delivery.objects.filter(state=DeliveryState.WAITING).count(),
        alerts_failed=delivery_health(now).undelivered,
        ledger_jobs=Job.objects.count(),
    )


def storage() -> Storage:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('server_version'), pg_database_size(current_database())")
        version, database_bytes = cursor.fetchone()
        # After a crash n_live_tup starts again from 0; reltuples survives, but lags until the next ANALYZE.
        cursor.execute("""
            SELECT relname, pg_total_relation_size(oid), greatest(pg_stat_get_live_tuples(oid), reltuples::bigint)
            FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace ORDER BY 2 DESC, 1
        """)
        return Storage(version.split()[0], database_bytes, [Table(*row) for row in cursor.fetchall()])
