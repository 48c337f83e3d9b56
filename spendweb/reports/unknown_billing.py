"""Usage for which nothing says whether it is paid per use or by a subscription."""

from dataclasses import dataclass

from ingest.ledger.models import Reason
from pricing.plans.changes import answers
from spendweb.accounts.models import User
from spendweb.reports.figures import Figures, total
from spendweb.reports.periods import EARLIEST_DAY, LATEST_DAY, Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Viewer

ALL_TIME = Period(EARLIEST_DAY, LATEST_DAY)


@dataclass(frozen=True)
class BillingQuestion:
    user: User | None  # None for everyone who uses the agent.
    agent: str
    figures: Figures | None  # None while people are hidden.
    answer: str = ""

    @property
    def key(self) -> str:
        return f"{self.user.pk if self.user else ''}:{self.agent}"


def own_questions(user: User, viewer: Viewer) -> list[BillingQuestion]:
    """The person's agents with unknown billing, and then those whose answer they can change."""
    query = ReportQuery.over(ALL_TIME, viewer.zone, "agent", "reason", user=[user.pk])
    rows = run_report(query, viewer, labels=False).rows
    unknown = {row.group["agent"]: row.figures for row in rows if row.group["reason"] == Reason.BILLING_UNKNOWN}
    given = {rule.agent: rule.billing for owner in (None, user) for rule in answers().filter(user=owner).order_by("pk")}
    answered = sorted({row.group["agent"] for row in rows} & given.keys() - unknown.keys())
    return [
        *(BillingQuestion(user, agent, figures) for agent, figures in unknown.items()),
        *(BillingQuestion(user, agent, Figures(), given[agent]) for agent in answered),
    ]


def others_questions(viewer: Viewer) -> tuple[list[BillingQuestion], list[BillingQuestion]]:
    """For a lead or an admin: by agent, and by agent and each person whom they may see, erased people included."""
    query = ReportQuery.over(ALL_TIME, viewer.zone, "user", "agent", reason=[Reason.BILLING_UNKNOWN])
    rows = run_report(query, Viewer.system(), labels=False).rows
    users = User.objects.in_bulk({row.group["user"] for row in rows})
    if users.keys() <= {viewer.user_id}:
        return [], []
    by_agent = [
        BillingQuestion(
            None,
            agent,
            total(row.figures for row in rows if row.group["agent"] == agent) if viewer.sees_people else None,
        )
        for agent in sorted({row.group["agent"] for row in rows})
    ]
    by_person = [BillingQuestion(users[row.group["user"]], row.group["agent"], row.figures) for row in rows]
    return by_agent, [each for each in by_person if each.user and viewer.may_see(each.user)]
