"""Budgets in words, for alerts, the budget check and pages."""

from datetime import date
from decimal import Decimal

from spendweb.budgets.models import Budget, Meter, Period, Scope
from spendweb.reports.figures import Figures, plain
from spendweb.reports.filters import describe
from spendweb.reports.wording import project, tokens, usd

LONGEST_NAME = 100
SO_FAR: dict[str, str] = {
    Period.DAY: "today",
    Period.WEEK: "this week",
    Period.MONTH: "this month",
    Period.LAST_HOUR: "in the last hour",
    Period.LAST_24H: "in the last 24 hours",
}
EVERY: dict[str, str] = {
    Period.DAY: "a day",
    Period.WEEK: "a week",
    Period.MONTH: "a month",
    Period.LAST_HOUR: "in any hour",
    Period.LAST_24H: "in any 24 hours",
}


def one_line(name: object, longest: int = LONGEST_NAME) -> str:
    """A name that cannot add a line or a header, reverse the text around it, or fill the message."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in str(name)).split())
    return text if len(text) <= longest else text[: longest - 1] + "…"


def day(when: date) -> str:
    return f"{when.day} {when:%B}"


def amount(budget: Budget, value: Decimal) -> str:
    return usd(value) if budget.meter == Meter.USD else f"{tokens(value)} tokens"


def limit(budget: Budget) -> str:
    return f"{amount(budget, budget.limit)} {EVERY[budget.period]}"


def covers(budget: Budget) -> str:
    scope = "Each person" if budget.scope == Scope.EACH_PERSON else "Everyone"
    if budget.user:
        scope = budget.user.display_name
    elif budget.team or budget.project:
        scope = f"{budget.scope.capitalize()}: {project(budget.project.name) if budget.project else budget.team}"
    return " · ".join([scope, *(f"{label}: {values}" for label, values in describe(budget.filters))])


def dollars_apart(figures: Figures, *, measured_only: bool = False) -> str:
    """How much of a sum is measured or estimated, and what it leaves out."""
    left_out = [f"{usd(figures.estimated_usd)} estimated"] if measured_only and figures.estimated_usd else []
    if figures.unpriced_tokens:
        left_out.append(f"{tokens(figures.unpriced_tokens)} unpriced tokens")
    if figures.uncounted_requests:
        left_out.append(f"{figures.uncounted_requests:,} requests without counts")
    if figures.estimated_usd and not measured_only:
        split = f"That is {usd(figures.measured_usd)} measured and {usd(figures.estimated_usd)} estimated."
    else:
        split = "All of it is measured."
    return f"{split} It leaves out {' and '.join(left_out)}." if left_out else split


def dollar_facts(figures: Figures) -> dict[str, object]:
    return {
        "measured": plain(figures.measured_usd),
        "estimated": plain(figures.estimated_usd),
        "uncovered_tokens": figures.unpriced_tokens,
    }
