"""The example plans, and each agent's default one."""

from decimal import Decimal

from django.contrib.auth.base_user import AbstractBaseUser

from pricing.book.revisions import revising
from pricing.plans import changes
from pricing.plans.models import Plan

# Name, agent, USD a month as of December 2026, whether tokens are charged, notes.
_EXAMPLES = (
    ("Claude Pro", "claude-code", 20, False, "$17 a month when billed yearly."),
    ("Claude Max", "claude-code", 100, False, ""),
    ("Claude Ultra", "claude-code", 200, False, "Called Max 20x until October 2026."),
    ("Claude Team Standard", "claude-code", 25, False, "$20 a month when billed yearly."),
    ("Claude Team Premium", "claude-code", 125, False, "$100 a month when billed yearly."),
    ("Claude Enterprise", "claude-code", 20, True, "Older contracts include usage until they renew."),
    ("ChatGPT Go", "codex", 8, False, ""),
    ("ChatGPT Plus", "codex", 20, False, ""),
    ("ChatGPT Pro 100", "codex", 100, False, ""),
    ("ChatGPT Pro 200", "codex", 200, False, ""),
    ("ChatGPT Pro 500", "codex", 500, False, ""),
    ("ChatGPT Business", "codex", 25, False, "$20 a month when billed yearly."),
    ("ChatGPT Codex-only seat", "codex", 0, True, "No fee; its use is paid for in credits."),
    ("Copilot Pro", "copilot-cli", 10, False, "Includes $15 of credits a month."),
    ("Copilot Pro+", "copilot-cli", 39, False, "Includes $70 of credits a month."),
    ("Copilot Max", "copilot-cli", 100, False, "Includes $200 of credits a month."),
    ("Copilot Business", "copilot-cli", 19, False, "Includes $19 of pooled credits a seat."),
    ("Copilot Enterprise", "copilot-cli", 39, False, "Includes $39 of pooled credits a seat."),
)


def add_example_plans() -> None:
    """For a new installation. They have no seats and none is a default, so they change no request."""
    Plan.objects.bulk_create(
        (
            Plan(name=name, agent=agent, monthly_fee_usd=Decimal(fee), usage_billed=usage_billed, notes=notes)
            for name, agent, fee, usage_billed, notes in _EXAMPLES
        ),
        ignore_conflicts=True,
    )


def is_usage_billed(agent: str) -> bool:
    return Plan.objects.filter(agent=agent, is_default=True, usage_billed=True).exists()


def set_usage_billed(agent: str, usage_billed: bool, actor: AbstractBaseUser | None) -> None:
    """Say whether the organisation pays for the tokens of people who sign in to this agent with a plan."""
    with revising():
        if is_usage_billed(agent) == usage_billed:
            return
        plans = Plan.objects.filter(agent=agent)
        if usage_billed:
            plan = plans.filter(usage_billed=True).first() or Plan(
                name=f"Pay-per-use plan for {agent}", agent=agent, usage_billed=True
            )
        else:
            plan = plans.get(is_default=True)
        plan.is_default = usage_billed
        changes.save(plan, actor)
