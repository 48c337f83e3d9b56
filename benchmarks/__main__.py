"""Runs the benchmarks against servers of their own, at each size of the ledger."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import backfill, disk, hooks, long_jobs, memory, pages, spans, upgrade
from benchmarks.organisation import Organisation
from tests.support.live import Live

AT_EACH_SIZE = ("disk", "pages", "budgets", "spans", "backfill")
AT_THE_LAST_SIZE = ("locks", "posts", "session", "hooks", "memory", "jobs")
ON_THEIR_OWN_SERVER = ("crowd", "upgrade")
PARTS = (*AT_EACH_SIZE, *AT_THE_LAST_SIZE, *ON_THEIR_OWN_SERVER)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[0, 5_000_000, 20_000_000], help="requests in the ledger"
    )
    parser.add_argument("--upgrade-size", type=int, default=5_000_000)
    parser.add_argument("--post-rates", nargs="+", type=int, default=[550, 1000], help="small posts a second")
    parser.add_argument("--post-seconds", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="spendweb-bench-") as name:
        folder = Path(name)
        folder.chmod(0o711)  # Under root, Postgres runs as another user.
        if not set(options.only) <= set(ON_THEIR_OWN_SERVER):
            with Live(folder / "main") as live:
                _run_at_sizes(Organisation(live), options)
        if "crowd" in options.only:
            print("\nWith 500 people and 500,000 requests", flush=True)
            with Live(folder / "crowd") as live:
                pages.run_crowd(live)
        if "upgrade" in options.only:
            print(f"\nUpgrading {options.upgrade_size:,} requests from format version 1", flush=True)
            upgrade.run(folder / "upgrade", options.upgrade_size)


def _run_at_sizes(organisation: Organisation, options: argparse.Namespace) -> None:
    live = organisation.live
    measures = {
        "disk": lambda: disk.run(live),
        "pages": lambda: pages.run_pages(organisation),
        "budgets": lambda: pages.run_budget_check(organisation),
        "spans": lambda: spans.run_batches(live),
        "backfill": lambda: backfill.run(live),
        "locks": lambda: spans.run_many_senders(live),
        "posts": lambda: [spans.run_small_posts(live, rate, options.post_seconds) for rate in options.post_rates],
        "session": lambda: pages.run_long_session(live),
        "hooks": lambda: hooks.run(live),
        "memory": lambda: memory.run(live),
        "jobs": lambda: long_jobs.run(organisation),
    }
    for size in sorted(options.sizes):
        print(f"\nWith {size:,} requests in the ledger", flush=True)
        organisation.grow_to(size)
        for name in AT_EACH_SIZE if size else ("backfill", "spans"):
            if name in options.only:
                measures[name]()
    for name in AT_THE_LAST_SIZE:
        if name in options.only:
            measures[name]()


if __name__ == "__main__":
    main()
