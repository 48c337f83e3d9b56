from datetime import timedelta

from spendweb.budgets.alerts.evaluation import evaluate
from spendweb.budgets.models import BudgetOverride, Delivery
from tests.routes import ADMINS, LEADS, NO_ONE, SIGNED_IN, TOKENS
from tests.support import budgeting

TABLE = [
    (TOKENS, "api_budget_check api-estimate api-outcomes api-pull-requests api-branch-cost"),
    (SIGNED_IN, "budgets alerts estimate findings* tasks branches session-time forecast"),
    (LEADS, "budget"),
    (ADMINS, "api_budgets api_budget api_budget_override budget_* channel* pull-request-settings"),
    (NO_ONE, "api-github-webhook api-gitlab-webhook"),
]
QUERIES = {"api-branch-cost": "?project=shop&branch=main"}
PERSONAL = [(ADMINS, "session-outcome delivery_retry")]


def examples(organisation):
    channel = budgeting.channel("webhook", "http://127.0.0.1:9/hook")
    budget = budgeting.budget(100, user=organisation.vera, enforce=True)
    evaluate(organisation.now)
    return {
        **dict.fromkeys(("budget", "api_budget"), budget),
        "budget_override_end": BudgetOverride.objects.create(
            budget=budget, until=organisation.now + timedelta(hours=1)
        ),
        "delivery": Delivery.objects.first(),
        "channel": {"pk": channel.pk, "kind": "mail"},
    }
