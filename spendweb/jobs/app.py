"""The Celery app. Postgres holds all work to be done; a message only wakes a worker, so losing Redis loses nothing."""

import gc
import os
import re
from pkgutil import iter_modules

from celery import Celery
from celery.signals import task_prerun, worker_process_init

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "spendweb.settings")

from django.conf import settings
from django.db import close_old_connections

from spendweb import jobs


def broker_url(redis_url: str) -> str:
    """Kombu has its own scheme for a Unix socket, and its own name for the database number there."""
    return re.sub(r"(?<=[?&])db=", "virtual_host=", redis_url.replace("unix://", "redis+socket://", 1))


# Each module of this package adds its tasks and their schedule.
app = Celery("spendweb", include=[f"spendweb.jobs.{module.name}" for module in iter_modules(jobs.__path__)])
app.conf.update(
    broker_url=broker_url(settings.REDIS_URL),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    task_routes={"uploads.*": {"queue": "uploads"}},  # So that nothing slow holds up uploads.
    CELERY_DB_REUSE_MAX=1000,  # Otherwise Celery connects to Postgres anew for every task.
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    # No limit. With one, acknowledgements that fail while Redis is away use it up, and the worker never reads again.
    worker_prefetch_multiplier=0,
    broker_transport_options={"socket_connect_timeout": 2},
    beat_schedule={},
)


def every(seconds: float, task_name: str) -> None:
    """Schedule a task. A tick that waited past the next few is dropped, so a stopped worker builds no backlog."""
    app.conf.beat_schedule[task_name] = {"task": task_name, "schedule": seconds, "options": {"expires": seconds * 5}}


@worker_process_init.connect
def collect_garbage_less(**_: object) -> None:
    """A batch makes many thousands of objects without cycles, and each collection would walk them and all of Django."""
    gc.freeze()
    gc.set_threshold(50_000)


@task_prerun.connect
def notice_a_restart_of_postgres(**_: object) -> None:
    close_old_connections()
