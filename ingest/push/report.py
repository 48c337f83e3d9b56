"""A person's own usage, as the server reports it. Nothing is added up here."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from ingest.push import settings as saved
from ingest.push.replies import Person, Priced, Spend, SpendRow
from ingest.push.server import Server
from ingest.push.tables import print_json, print_table
from ingest.push.wording import NOTHING, plain, tokens, usd

HEADS = ("Requests", "Measured", "Estimated", "Subscription", "Unpriced")


def show_report(days: int, by: str, *, as_json: bool, now: datetime) -> None:
    with Server(saved.current_login(saved.load())) as server:
        person = server.get("me", Person)
        last = now.astimezone(ZoneInfo(person.time_zone)).date()
        first = last - timedelta(days=days - 1)
        query = {"from": str(first), "to": str(last), "group_by": by, "user": person.email}
        if as_json:
            print_json(server.get("spend", dict, query))
            return
        spend = server.get("spend", Spend, query)
    print(plain(f"{person.email}, {first} to {last} ({person.time_zone})"))
    if spend.rows:
        rows = [[getattr(row, by) or "Unassigned", *cells(row)] for row in spend.rows]
        print_table([by.title(), *HEADS], rows, ["Total", *cells(spend.totals)])
    else:
        print("No usage in these days. `spendweb-push sync` sends what this machine has.")
    if list_value_usd := spend.totals.subscription.list_value_usd:
        print(f"Subscription tokens are worth {usd(list_value_usd)} at list prices, which was not charged.")
    if spend.totals.unpriced.tokens:
        print(f"Unpriced tokens have no price, or it is not known how they are paid for. See {server.url}/me")
    if spend.pending_jobs:
        print("The server is still counting, so these figures may change.")


def cells(row: SpendRow) -> list[str]:
    in_tokens = [
        f"{tokens(count)} tokens" if count else NOTHING for count in (row.subscription.tokens, row.unpriced.tokens)
    ]
    return [f"{row.requests:,}", _dollars(row.measured, ""), _dollars(row.estimated, "~"), *in_tokens]


def _dollars(column: Priced, mark: str) -> str:
    return mark + usd(column.usd) if column.usd or column.tokens else NOTHING
