from datetime import timedelta

from spendweb.budgets.alerts.evaluation import evaluate
from spendweb.budgets.models import Delivery, Lift
from tests.routes import ADMINS, LEADS, SIGNED_IN, TOKENS
from tests.support import budgeting

TABLE = [
    (TOKENS, "api_budget_check api-estimate api-outcomes"),
    (SIGNED_IN, "budgets alerts estimate findings* tasks branches clocks"),
    (LEADS, "budget"),
    (ADMINS, "api_budgets api_budget api_budget_lift budget_* channel*"),
]
PERSONAL = [(ADMINS, "session-outcome delivery_retry")]


def examples(organisation):
    channel = budgeting.channel("webhook", "http://127.0.0.1:9/hook")
    budget = budgeting.budget(100, user=organisation.vera, enforce=True)
    evaluate(organisation.now)
    return {
        **dict.fromkeys(("budget", "api_budget"), budget),
        "budget_lift_end": Lift.objects.create(budget=budget, until=organisation.now + timedelta(hours=1)),
        "delivery": Delivery.objects.first(),
        "channel": {"pk": channel.pk, "kind": "mail"},
    }
