"""What the made-up organisation's admin has set up: people, teams, seats, prices and budgets."""

from datetime import datetime
from decimal import Decimal

from ingest.ledger.models import Project
from ingest.ledger.reprice import reprice_waiting
from pricing.book import changes as prices
from pricing.book.models import Alias, Discount
from pricing.plans import changes as plans
from pricing.plans.models import Plan, Seat
from spendweb.accounts import organisation, people, teams
from spendweb.accounts.models import Organisation, Team, User
from spendweb.budgets.editing import save_budget
from spendweb.budgets.models import Budget, Meter, Period, Scope
from spendweb.demo import company
from spendweb.demo.company import Calendar

DISCOUNT_DAY, DISCOUNT_PERCENT = -49, Decimal(10)


def create_organisation(calendar: Calendar, now: datetime) -> None:
    admin = people.find_or_create(company.ADMIN.email, name=company.ADMIN.name, role=company.ADMIN.role)
    organisation.update({"name": company.NAME, "time_zone": company.ZONE}, now=now, actor=admin)
    Organisation.objects.update(plan_question_answered=True)
    by_name = {name: teams.create(name, actor=admin) for name in company.PROJECTS}
    for member in company.MEMBERS:
        user = people.find_or_create(
            member.email, actor=admin, name=member.name, role=member.role, is_bot=member.is_bot
        )
        joined_at = calendar.midnight(member.joins)
        teams.assign(user, by_name[member.team], today=now.date(), actor=admin, first_day=joined_at.date())
        if member.transfers:
            day, team = member.transfers
            teams.assign(user, by_name[team], today=now.date(), actor=admin, first_day=calendar.midnight(day).date())
        if member.plan:
            plan = Plan.objects.get(name=member.plan)
            plans.save(
                Seat(user=user, plan=plan, valid_from=joined_at, monthly_fee_usd=plan.monthly_fee_usd or 0), admin
            )

    agreed_at, first_at = calendar.midnight(DISCOUNT_DAY), calendar.midnight(company.FIRST_DAY)
    discount = Discount(
        provider="anthropic", percent=DISCOUNT_PERCENT, valid_from=agreed_at, source="A made-up contract"
    )
    alias = Alias(
        provider=company.GATEWAY,
        name=company.GATEWAY_MODEL,
        model=company.HAIKU,
        priced_as="anthropic",
        valid_from=first_at,
    )
    prices.save(discount, admin)
    prices.save(alias, admin)
    reprice_waiting()  # While the ledger is empty, so that no job is left pending.


def set_budgets() -> None:
    """Those of the bots roll, so that one is over and one near its limit on whichever day the demo is loaded."""
    admin, fixer, assistant = (
        User.objects.get(email=each.email) for each in (company.ADMIN, company.FIXER, company.ASSISTANT)
    )
    checkout, mobile = (Team.objects.get(name=name) for name in ("Checkout", "Mobile"))
    infrastructure = Project.objects.get(key=f"{company.REMOTE}/infrastructure")
    for budget in (
        Budget(name="All agents", limit=3000),
        Budget(name="Checkout team", scope=Scope.TEAM, team=checkout, limit=600),
        Budget(name="Mobile team", scope=Scope.TEAM, team=mobile, meter=Meter.TOKENS, limit=1_000_000_000),
        Budget(name="Infrastructure", scope=Scope.PROJECT, project=infrastructure, limit=250, period=Period.WEEK),
        Budget(name="Daily safety limit", scope=Scope.EACH_PERSON, limit=150, period=Period.DAY, enforce=True),
        Budget(name="Nightly test fixing", scope=Scope.USER, user=fixer, limit=25, period=Period.LAST_24H),
        Budget(
            name="Help assistant",
            scope=Scope.USER,
            user=assistant,
            meter=Meter.TOKENS,
            limit=4_800_000,
            period=Period.LAST_24H,
        ),
    ):
        save_budget(budget, admin)
