"""The disk space that a request takes, with its indexes."""

from benchmarks.measure import say
from tests.support.live import Live

SIZES = "SELECT relname, pg_table_size(relid), pg_indexes_size(relid) FROM pg_stat_user_tables"
KINDS = {
    "keys": ("ledger_requestkey", "ledger_link"),
    "rollups": ("ledger_quarter", "ledger_day", "ledger_personday", "ledger_modelday"),
    "sessions": ("ledger_agentsession", "ledger_sessionmark", "ledger_runningtotal"),
}


def run(live: Live) -> None:
    with live.connect() as connection:
        requests = connection.execute("SELECT count(*) FROM ledger_request").fetchone()[0]
        sizes = {table: (rows, indexes) for table, rows, indexes in connection.execute(SIZES)}

    def each(prefixes: tuple[str, ...]) -> float:
        return sum(sum(size) for table, size in sizes.items() if table.startswith(prefixes)) / requests

    parts = dict(zip(("row", "its indexes"), (size / requests for size in sizes["ledger_request"]), strict=True))
    parts |= {kind: each(prefixes) for kind, prefixes in KINDS.items()}
    named = ", ".join(f"{name} {size:.0f}" for name, size in parts.items())
    say("Disk for each request", f"{sum(parts.values()):.0f} B ({named}); findings add {each(('insights_',)):.0f} B")
