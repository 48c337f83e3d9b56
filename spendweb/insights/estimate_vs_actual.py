"""The estimate's formula for one session, beside what its turns really cost."""

from dataclasses import dataclass
from decimal import Decimal

from ingest.ledger.models import AgentSession
from pricing.book.load import current_book
from spendweb.insights.estimate import CACHES, LIMITS, Estimate, Shape, estimate, noon
from spendweb.insights.models import SessionProfile
from spendweb.reports.figures import Figures
from spendweb.reports.periods import EARLIEST_DAY, LATEST_DAY, Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Viewer


@dataclass(frozen=True)
class Comparison:
    shape: Shape
    model: str  # The one that took the most turns.
    other_models: int
    cache: str  # The kind that the session mostly used.
    estimates: dict[str, Estimate]
    actual: Figures  # Of the main agent's turns, because the formula knows nothing of sub-agents and side calls.

    @property
    def actual_over_estimate(self) -> Decimal | None:
        """Only where every token was charged for."""
        usd = self.estimates[self.cache].usd
        is_metered = self.actual.measured_tokens + self.actual.estimated_tokens == self.actual.tokens
        return self.actual.spend_usd / usd if usd and is_metered else None


def compare(session: AgentSession, profile: SessionProfile, viewer: Viewer) -> Comparison | None:
    """None with fewer than two turns, or more than an estimate takes."""
    if not (profile.usual_call and profile.turns and profile.turns <= LIMITS["turns"][1]):
        return None
    shape = Shape(profile.prefix or 0, profile.growth or 0, profile.turns, profile.output or 0)
    provider, model, *service = profile.usual_call
    at = session.first_at or noon(profile.day, viewer.zone)
    tariff = current_book().tariff(provider, model, at, *service)
    always = Period(EARLIEST_DAY, LATEST_DAY)
    query = ReportQuery.over(
        always, viewer.zone, "reason", session=[session.pk], user=[session.user_id], subagent=[""], purpose=[""]
    )
    rows = run_report(query, viewer, labels=False).rows
    used = sum(
        (row.figures for row in rows if row.figures.requests), Figures()
    )  # Usage that is not itemised is no turn.
    cache = "none" if used.input == used.prompt_tokens else "1h" if used.cache_write_long > used.cache_write else "5m"
    estimates = {kind: estimate(tariff, at, shape, kind) for kind in CACHES}
    return Comparison(shape, tariff.model, profile.model_count - 1, cache, estimates, used)
