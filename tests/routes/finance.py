from datetime import UTC, datetime

from spendweb.cost_centres.rules import allocate
from spendweb.finance.bills import import_files
from tests.factories import person
from tests.routes import ADMINS, FINANCE
from tests.support.bills import cost_csv

TABLE = [
    (FINANCE, "statement bills bill reconciliation api-bills api-reconciliation api-statement"),
    (ADMINS, "statement-close statement-reopen bill-fetching cost-centres cost-centre-rule"),
    (ADMINS, "api-bill api-allocations api-allocation api-statements"),
]
READ_ONLY = ["bills", "bill", "api-bills"]
QUERIES = {"api-reconciliation": "?month=2026-06&provider=anthropic"}


def examples(organisation):
    ((bill, _),) = import_files([cost_csv((1, "1.00"))], "", now=datetime(2026, 7, 1, tzinfo=UTC), actor=None)
    rule = allocate(person("allocated@example.com"), "Platform", None, actor=None)
    return {
        "bill": bill,
        "api-bill": bill,
        "cost-centre-rule": rule,
        "api-allocation": rule,
        "api-statement": {"month": "2026-06"},
    }
