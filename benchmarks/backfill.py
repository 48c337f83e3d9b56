"""A month of one person's transcripts, from disk to a priced report."""

import json
import os
import shutil
import subprocess
import time
from decimal import Decimal
from statistics import median

from benchmarks.history import History
from benchmarks.measure import MB, cpu_seconds, expect, say, seconds_of, settle, sync
from tests.support.live import Live

REQUESTS = 50_000
RUNS = 3


def run(live: Live) -> None:
    firsts, agains, peers, costs = zip(*(_once(live) for _ in range(RUNS)), strict=True)
    peer = median(peers)
    for what, runs in (("Backfill of 50,000 requests", firsts), ("The same with nothing new", agains)):
        ratio = f"{median(runs) / peer:.2f} × ccusage's {peer:.2f} s" if peer else "set CCUSAGE to compare"
        say(what, f"{median(runs):.2f} s ({min(runs):.2f} to {max(runs):.2f}); {ratio}")
    say("The server's CPU for a backfilled request", f"{median(costs) / REQUESTS * 10**6:.0f} µs")


def _once(live: Live) -> tuple[float, float, float, float]:
    seed = time.time_ns()  # Requests that the ledger has not seen.
    email, history = f"backfill{seed}@example.com", History(live.folder / "laptop", seed)
    history.add_sessions(REQUESTS)
    expect("About 337 MB written", abs(history.bytes / MB - 337) < 10, True)
    token = live.push_token(email)
    settle(live, findings=True)
    os.sync()

    def to_report() -> None:
        sync(live, history.home, token)
        settle(live)
        totals = live.spend(user=email)["totals"]
        expect("The backfill", (totals["requests"], Decimal(totals["measured"]["usd"])), (REQUESTS, history.usd))

    before = cpu_seconds(live)
    first, cost = seconds_of(to_report), cpu_seconds(live) - before
    settle(live, findings=True)  # Or that work would slow the peer.
    again, peer = seconds_of(to_report), 0.0
    if program := os.environ.get("CCUSAGE"):
        command, variables = [program, "claude", "daily", "--offline", "--json"], {"HOME": str(history.home)}
        started = time.perf_counter()
        report = subprocess.run(command, env=variables, check=True, capture_output=True).stdout
        peer = time.perf_counter() - started
        # It passes over lines that it does not understand, which would make it look quicker.
        expect("ccusage's dollars", round(json.loads(report)["totals"]["totalCost"]), round(history.usd))
    shutil.rmtree(history.home)
    return first, again, peer, cost
