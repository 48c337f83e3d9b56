"""The upgrade from format version 1, with a kill in the middle. OLD_BIN is the bin folder of commit 3b40793."""

import os
import time
from pathlib import Path

from benchmarks import disk
from benchmarks.long_jobs import Bystander
from benchmarks.measure import expect, repeating, say, seconds_of, settle
from benchmarks.organisation import Organisation
from tests.support.live import PROGRAMS, Live, kill, wait_for


def run(folder: Path, size: int) -> None:
    if "OLD_BIN" not in os.environ:
        say("The upgrade", "set OLD_BIN to the bin folder of an install of commit 3b40793")
        return
    with Live(folder, programs=Path(os.environ["OLD_BIN"])) as live:
        Organisation(live).grow_to(size)
        disk.run(live)
        before = _by_person(live)
        live.stop()
        live.programs = PROGRAMS
        say("From the start of the new version until it serves", f"{seconds_of(live.start):.1f} s")
        started = time.monotonic()
        with live.connect() as connection:
            halfway = "SELECT FROM ledger_job WHERE kind = 'upgrade' AND done <= total / 2"
            wait_for(lambda: not connection.execute(halfway).rowcount, "half of the upgrade", 7200)
        kill(live.processes())
        live.start()
        bystander = Bystander(live)
        with repeating(bystander.send, 1):
            settle(live)
        say("The background work, killed and restarted halfway", f"{time.monotonic() - started:.0f} s")
        say("New usage during its second half", f"visible within {max(bystander.waits):.1f} s")
        after = _by_person(live)
        expect("People whose figures changed", [name for name in before if after[name] != before[name]], [])
        expect("The rollups", "equal the ledger" in live.manage("verify_rollups"), True)


def _by_person(live: Live) -> dict[str, object]:
    return {row["user"]: (row["requests"], row["tokens"]) for row in live.spend(group_by="user")["rows"]}
