"""Clocks and meters for a running server."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

import psutil

from ingest.ledger.lock import PERSON_LOCKS
from tests.support.live import PROGRAMS, Live, with_descendants

MB = 10**6
PENDING = """SELECT 1 FROM uploads_uploadchunk WHERE state = 'waiting'
    UNION ALL SELECT 1 FROM book_repricing UNION ALL SELECT 1 FROM ledger_job LIMIT 1"""
FINDINGS_DUE = "SELECT 1 FROM ledger_ledgerchange LIMIT 1"
REFRESH_FINDINGS = "from spendweb.jobs.wake import wake; wake('insights.refresh')"
WRITERS = """SELECT count(*) FILTER (WHERE wait_event_type = 'Lock'), count(*) FROM pg_stat_activity
    WHERE pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = %s)"""


def say(what: str, result: str) -> None:
    print(f"{what:<58} {result}", flush=True)


def cpu_seconds(live: Live, *children: str) -> float:
    """Of these children of the server, or else of all its processes, including those that have ended."""
    total = 0.0
    for process in [p for name in children for p in with_descendants(live.child(name))] or live.processes():
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def settle(live: Live, *, findings: bool = False) -> None:
    """Wait until everything acknowledged is priced. It asks Postgres, so that waiting costs the server little."""
    with live.connect() as connection:
        while connection.execute(PENDING).fetchone():
            time.sleep(0.02)
        if findings and connection.execute(FINDINGS_DUE).fetchone():
            live.manage("shell", "--command", REFRESH_FINDINGS)
    if findings:
        wait_for_findings(live)


def wait_for_findings(live: Live) -> None:
    """They are refreshed twice a minute."""
    with live.connect() as connection:
        while connection.execute(FINDINGS_DUE).fetchone():
            time.sleep(0.2)


@contextmanager
def repeating(work: Callable[[], object], pause_seconds: float) -> Iterator[None]:
    """Do the work again and again in the background."""
    is_over = Event()

    def repeat() -> None:
        work()
        while not is_over.wait(pause_seconds):
            work()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            is_over.set()
        running.result()


@contextmanager
def lock_waits(live: Live, what: str) -> Iterator[None]:
    """Samples the connections that hold or want a person's lock, and says what share of them was waiting."""
    samples: list[tuple[int, int]] = []

    def sample() -> None:
        samples.append(connection.execute(WRITERS, [PERSON_LOCKS]).fetchone())

    with live.connect() as connection, repeating(sample, 0.05):
        yield
    waiting, writing = map(sum, zip(*samples, strict=True))
    together = sum(count > 1 for _, count in samples) / len(samples)
    share = f"{waiting / writing:.1%} of {writing} samples" if writing else "no writer was sampled"
    say(what, f"{share}; two writers at once {together:.0%} of the time")


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def p95_ms(seconds: Sequence[float]) -> float:
    return statistics.quantiles(seconds, n=20, method="inclusive")[-1] * 1000


def peak_mb(pid: int) -> float:
    """The most memory that a process has held, as Linux reports it."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / MB


def sync(live: Live, home: Path, token: str) -> float:
    """Run the client, and return its peak memory in MB."""
    variables = {"PATH": os.environ["PATH"], "HOME": str(home), "SPENDWEB_URL": live.url, "SPENDWEB_TOKEN": token}
    peak = 0.0
    with tempfile.TemporaryFile() as output:
        client = subprocess.Popen([PROGRAMS / "spendweb-push", "sync"], env=variables, stdout=output, stderr=output)
        while client.poll() is None:
            with suppress(OSError, KeyError):
                peak = peak_mb(client.pid)
            time.sleep(0.01)
        output.seek(0)
        if client.returncode:
            raise SystemExit(output.read().decode())
    return peak


def expect(what: str, found: object, wanted: object) -> None:
    """A time for a wrong result is worth nothing."""
    if found != wanted:
        raise SystemExit(f"{what}: found {found}, expected {wanted}.")
