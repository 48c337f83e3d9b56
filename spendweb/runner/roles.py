"""The long-running processes. `spendweb up` starts one of each; `spendweb run ROLE` becomes one, as in a container."""

import os
import sys
from enum import StrEnum

# -P keeps the current folder off the import path.
PYTHON = (sys.executable, "-P", "-m")
CELERY = (*PYTHON, "celery", "--quiet", "--app", "spendweb.jobs.app", "--skip-checks")
WEB_PORT, GRPC_PORT = 8000, 4317
WORKER_MEMORY_KIB = 250 * 1024  # A pool process that has grown past this is replaced after its task.


class Role(StrEnum):
    WEB = "web"
    GRPC = "grpc"  # OTLP over gRPC.
    UPLOADS_WORKER = "uploads-worker"  # Only counts uploads, so a slow alert channel or a repricing never holds it up.
    JOBS_WORKER = "jobs-worker"
    SCHEDULER = "scheduler"

    @property
    def default_port(self) -> int:
        return GRPC_PORT if self is Role.GRPC else WEB_PORT


def command(role: Role, bind: str) -> list[str]:
    match role:
        case Role.WEB:
            return [*PYTHON, "gunicorn", "--config", "python:spendweb.runner.web", "--bind", bind]
        case Role.GRPC:
            return [*PYTHON, "spendweb.runner.grpc_receiver", bind]
        case Role.UPLOADS_WORKER:
            return [*_worker(role, processes=2), "--queues", "uploads"]
        case Role.JOBS_WORKER:
            return _worker(role, processes=3)
        case Role.SCHEDULER:
            return [*CELERY, "beat", "--scheduler", "celery.beat:Scheduler"]  # This one keeps no file.


def prepare_command(*, demo: bool) -> list[str]:
    return [*PYTHON, "spendweb.runner.prepare", *(["--demo"] if demo else [])]


def _worker(role: Role, processes: int) -> list[str]:
    return [
        *(*CELERY, "worker", "--hostname", f"{role}@%h", "--concurrency", str(processes)),
        *("--max-memory-per-child", str(WORKER_MEMORY_KIB)),
        *("--without-mingle", "--without-gossip", "--without-heartbeat"),
    ]


def environment(variables: dict[str, str]) -> dict[str, str]:
    """The runner's own environment, with exactly these SPENDWEB_ variables."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPENDWEB_")}
    ours = {"DJANGO_SETTINGS_MODULE": "spendweb.settings", "PYTHONUNBUFFERED": "1"}
    # Fixed, so that glibc gives large buffers back. Otherwise each web thread keeps its biggest upload's memory.
    defaults = {"MALLOC_MMAP_THRESHOLD_": str(2**20)}
    # With an arena for each thread, every thread would also keep the memory of its largest report.
    defaults["MALLOC_ARENA_MAX"] = "1"
    # The runner says once that it runs as root; Celery would say it for each worker.
    defaults["PYTHONWARNINGS"] = "ignore:You're running the worker with superuser"
    return defaults | inherited | ours | variables
