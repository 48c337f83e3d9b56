"""gunicorn's settings. Threads, so that a long upload blocks nobody."""

import gc
import importlib
import os
import socket
import struct
from typing import Any

from spendweb.variables import count, read

SILENT_CLIENT_SECONDS = 30
MOST_PROCESSES = 4  # By default.
# Celery would import these while it sends its first message.
CELERY_MODULES = ("kombu.transport.redis", "celery.app.amqp", "celery.backends.base", "celery.events.dispatcher")

wsgi_app = "spendweb.wsgi:application"
preload_app = True
worker_class = "spendweb.runner.slow_bodies.Worker"
workers = read("WEB_PROCESSES", count, "0") or min(MOST_PROCESSES, max(2, os.cpu_count() or 2))
threads = 10  # Each keeps one Postgres connection. Two hosts then fit within Postgres's default limit of 100.
keepalive = 75  # Longer than a proxy or an exporter keeps an idle connection, so they close it first.
timeout = 120
graceful_timeout = 10
loglevel = "warning"
control_socket_disable = True


def on_starting(_server: object) -> None:
    """Load every view before forking: the processes share that memory, and no first request waits for it."""
    from django.urls import reverse

    reverse("healthz")
    for module in CELERY_MODULES:
        importlib.import_module(module)
    gc.freeze()
    gc.set_threshold(50_000)  # A long report makes thousands of rows, and no cycles to collect among them.


def when_ready(server: Any) -> None:
    """A laptop that falls asleep in mid-request would keep its thread for good. Connections inherit these limits."""
    for listener in server.LISTENERS:
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            listener.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", SILENT_CLIENT_SECONDS, 0))
