"""The made-up organisation's month-end: one closed month, and last month open with bills and adjustments."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal

from ingest.ledger.models import Column, Project
from ingest.records import TOKEN_CLASSES
from spendweb.accounts.models import Team, User
from spendweb.cost_centres.rules import allocate
from spendweb.demo import company
from spendweb.finance import bills, invoices, months, providers
from spendweb.finance.models import InvoiceLine
from spendweb.finance.statements.closing import close
from spendweb.reports.figures import Figures
from spendweb.reports.periods import Period, midnight
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Viewer

ACCOUNT = "made-up"
TEAM_CENTRES = {
    "Checkout": "Online shop",
    "Mobile": "Online shop",
    "Platform": "Infrastructure",
    "Data": "Analytics",
    "Support": "Customer care",
}
OPENAI_SHARE = Decimal("0.85")  # A discount that nobody has entered yet.
UNREPORTED_KEY = "product-descriptions"
UNREPORTED = Figures(input=3_000_000, output=400_000, measured_usd=Decimal("4.50"))  # Each day, on Haiku.


def load(admin: User, now: datetime) -> None:
    """Call it once, after the usage is in the ledger."""
    last = months.current(now, Viewer.system().zone).previous()
    earlier = last.previous()
    for team in Team.objects.filter(name__in=TEAM_CENTRES):
        allocate(team, TEAM_CENTRES[team.name], None, actor=admin)
    _import(_anthropic_exports(earlier, with_unreported_key=False), admin, now)
    close(earlier, now=now, actor=admin)

    # Both come after the closing, so last month's statement has them as adjustments.
    invoices.add_line("anthropic", earlier.first, InvoiceLine.Kind.CREDIT, Decimal(40), "Made-up credit", actor=admin)
    for project in Project.objects.filter(key=f"{company.REMOTE}/payments"):
        allocate(project, "Payments", earlier.first, actor=admin)

    _import([*_anthropic_exports(last, with_unreported_key=True), _openai_export(last)], admin, now)
    invoices.add_line("anthropic", last.first, InvoiceLine.Kind.TAX, Decimal("96.40"), "Made-up tax", actor=admin)


def _import(files: list[list[str]], admin: User, now: datetime) -> None:
    """Each file is its lines. A month without usage gives only a header."""
    bills.import_files(["\n".join(lines).encode() for lines in files if lines[1:]], ACCOUNT, now=now, actor=admin)


def _paid_per_use(month: Period, provider: str) -> Iterator[tuple[date, str, Figures]]:
    filters = {"provider": [provider], "column": [Column.MEASURED.value, Column.ESTIMATED.value]}
    query = ReportQuery.over(month, providers.zone(provider), "day", "model", **filters)
    for row in run_report(query, Viewer.system()).rows:
        yield row.group["day"], row.group["model"], row.figures


def _anthropic_exports(month: Period, *, with_unreported_key: bool) -> list[list[str]]:
    usage = [(day, model, "engineering", figures) for day, model, figures in _paid_per_use(month, "anthropic")]
    if with_unreported_key:
        usage += [(day, company.HAIKU, UNREPORTED_KEY, UNREPORTED) for day in month.days]
    costs = ["usage_date_utc,model,workspace,api_key,cost_usd,cost_type"]
    counts = [
        "usage_date_utc,model_version,workspace,api_key,usage_input_tokens_no_cache,usage_input_tokens_cache_read,"
        "usage_input_tokens_cache_write_5m,usage_input_tokens_cache_write_1h,usage_output_tokens"
    ]
    for day, model, key, figures in usage:
        costs.append(f"{day},{model},Default,{key},{figures.spend_usd:.2f},token")
        counts.append(f"{day},{model},Default,{key}," + ",".join(str(getattr(figures, name)) for name in TOKEN_CLASSES))
    if with_unreported_key:
        costs.append(f"{month.last},--,Default,{UNREPORTED_KEY},12.35,code_execution")
    return [costs, counts]


def _openai_export(month: Period) -> list[str]:
    lines = ["start_time,amount_value,amount_currency,line_item"]
    for day, model, figures in _paid_per_use(month, "openai"):
        start = int(midnight(day, providers.zone("openai")).timestamp())
        lines.append(f'{start},{figures.spend_usd * OPENAI_SHARE:.6f},usd,"{model}, input"')
    return lines
