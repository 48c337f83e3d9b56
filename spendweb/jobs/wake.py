"""Tells a worker that Postgres holds work for it."""

import logging
from functools import cache

from celery import Task
from celery.signals import task_prerun
from django.conf import settings
from django.db import transaction
from kombu.exceptions import KombuError
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from spendweb.jobs.app import app

logger = logging.getLogger(__name__)

# If a wake-up is lost, further ones are held back for this long at most.
QUEUED_SECONDS = 2


@cache
def redis() -> Redis:
    """A client that gives up quickly: nothing that uses it needs an answer."""
    return Redis.from_url(settings.REDIS_URL, socket_timeout=1, socket_connect_timeout=1, retry=Retry(NoBackoff(), 1))


def wake(task_name: str) -> None:
    """Queue the task after the commit, unless it is queued already. Without Redis the task's sweep finds the work."""
    transaction.on_commit(lambda: _send(task_name))


def _send(task_name: str) -> None:
    try:
        if redis().set(f"queued:{task_name}", 1, nx=True, ex=QUEUED_SECONDS):
            app.send_task(task_name, ignore_result=True, retry=False)
    except (RedisError, KombuError, OSError) as error:
        logger.warning("Could not wake a worker for %s: %s", task_name, type(error).__name__)


@task_prerun.connect
def _allow_another(task: Task, **_: object) -> None:
    """Work that arrives from now on may be missed by this run, so it must queue another."""
    try:
        redis().delete(f"queued:{task.name}")
    except RedisError:
        logger.warning("Could not reach Redis before %s", task.name)
