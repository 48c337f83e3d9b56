"""Heartbeats of workers and the scheduler, and a count of failed tasks. In Redis, as all hosts share it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import redis

ROLES = ("uploads-worker", "jobs-worker", "scheduler")
BEAT_SECONDS = 5
SILENT_SECONDS = 30  # After this a process counts as gone.
FORGET_SECONDS = 7 * 24 * 3600
FAILURES = "spendweb:task-failures"


@dataclass(frozen=True)
class Heartbeat:
    role: str
    hosts: list[str]  # One entry for each living process.
    age_seconds: float | None  # Of the newest beat; None when there has been none.


@contextmanager
def connected(redis_url: str) -> Iterator[redis.Redis]:
    with redis.Redis.from_url(redis_url, socket_connect_timeout=1, socket_timeout=1, decode_responses=True) as client:
        yield client


def beat(client: redis.Redis, role: str, now: float) -> None:
    client.zadd(_key(role), {f"{socket.gethostname()}/{os.getpid()}": now})
    client.zremrangebyscore(_key(role), 0, now - FORGET_SECONDS)


def latest(client: redis.Redis, role: str, now: float) -> Heartbeat:
    beats = cast(list[tuple[str, float]], client.zrange(_key(role), 0, -1, withscores=True))
    hosts = sorted(name.rpartition("/")[0] for name, at in beats if now - at < SILENT_SECONDS)
    return Heartbeat(role, hosts, max(0, now - beats[-1][1]) if beats else None)


def count_failure(client: redis.Redis, task_name: str) -> None:
    client.hincrby(FAILURES, task_name)


def failures(client: redis.Redis) -> dict[str, int]:
    return {task: int(count) for task, count in sorted(cast(dict[str, str], client.hgetall(FAILURES)).items())}


def _key(role: str) -> str:
    return f"spendweb:heartbeat:{role}"
