"""“Why spend moved” and the largest changes, ready for the page."""

from typing import Any

from spendweb.pages.review.scope import Scope
from spendweb.reports import wording
from spendweb.reports.columns import ESTIMATED, MEASURED, Column
from spendweb.reports.comparison import Comparison
from spendweb.reports.filters import NOT_GIVEN, spell

MOST_MOVERS = 5


def cause_lines(comparison: Comparison) -> dict[str, Any] | None:
    if not (causes := comparison.causes()):
        return None
    largest = max(abs(cause.usd) for cause in causes) or 1
    return {
        "change": wording.signed_usd(sum(cause.usd for cause in causes)),
        "lines": [(cause, wording.signed_usd(cause.usd), round(50 * abs(cause.usd) / largest)) for cause in causes],
    }


def mover_lines(comparison: Comparison, scope: Scope, shown: Column) -> dict[str, Any] | None:
    movers = comparison.movers(shown)[:MOST_MOVERS]
    if len(movers) == 1 and len(comparison.reports[comparison.movers_by,].rows) <= 1:
        return None  # The only group's change is the total's, which the page has already shown.
    candidates = (MEASURED, ESTIMATED) if shown.unit == "usd" else (shown,)
    columns = [column for column in candidates if any(mover.change(column) for mover in movers)]
    lines = [
        {
            "label": mover.label or NOT_GIVEN,
            "url": scope.url(**{comparison.movers_by: spell(mover.value)}),
            "changes": [column.difference(mover.change(column)) for column in columns],
        }
        for mover in movers
    ]
    return {"columns": columns, "lines": lines} if lines else None
