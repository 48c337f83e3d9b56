import pytest

from ingest.ledger.models import Request
from ingest.ledger.reprice import reprice_waiting
from ingest.records import Billing
from pricing.plans import changes
from pricing.plans.defaults import add_example_plans, set_usage_billed
from pricing.plans.models import BillingRule, Plan, Seat
from tests.factories import observation, person, record
from tests.support.pricing import at

pytestmark = pytest.mark.django_db
METERED, SUBSCRIPTION, UNKNOWN = Billing.METERED, Billing.SUBSCRIPTION, Billing.UNKNOWN


@pytest.fixture(autouse=True)
def _plans(db):
    add_example_plans()


def seat(plan, start="2026-06-01"):
    plan = Plan.objects.get(name=plan)
    changes.save(Seat(user=person(), plan=plan, valid_from=at(start), monthly_fee_usd=20), None)


def rule(billing, **fields):
    changes.save(BillingRule(user=person(), billing=billing, **fields), None)


def decided():
    reprice_waiting()
    return Request.objects.values_list("billing", "billing_basis").get()


def use(**fields):
    record(person(), observation(**{"declared": UNKNOWN} | fields))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"evidence": METERED, "declared": SUBSCRIPTION}, ("metered", "evidence")),
        ({"declared": SUBSCRIPTION, "no_plan_sign_in": True}, ("subscription", "declared")),
        ({"no_plan_sign_in": True}, ("metered", "application")),
        ({}, ("unknown", "none")),
    ],
)
def test_evidence_beats_a_declaration_which_beats_the_kind_of_source(fields, expected):
    use(**fields)
    assert decided() == expected


def test_a_rule_overrules_evidence_in_the_past_that_it_covers():
    use(evidence=METERED)
    rule(SUBSCRIPTION, agent="codex")
    rule(SUBSCRIPTION, valid_to=at("2026-06-12"))
    assert decided() == ("metered", "evidence")
    rule(SUBSCRIPTION, agent="claude-code")
    assert decided() == ("subscription", "rule")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({}, ("subscription", "settled")), ({"declared": METERED}, ("metered", "declared"))],
)
def test_a_settling_rule_decides_only_what_is_unknown(fields, expected):
    use(**fields)
    rule(SUBSCRIPTION, only_unknown=True)
    assert decided() == expected


def test_a_seat_decides_for_its_agent_and_dates_until_it_is_deleted():
    use()
    seat("ChatGPT Plus")
    seat("Claude Max", "2026-07-01")
    assert decided() == ("unknown", "none")
    seat("Claude Pro")
    assert decided() == ("subscription", "seat")
    changes.delete(Seat.objects.get(plan__name="Claude Pro"), None)
    assert decided() == ("unknown", "none")


def test_a_seat_does_not_hide_use_of_an_api_key():
    use(evidence=METERED)
    seat("Claude Max")
    assert decided() == ("metered", "evidence")


def test_a_plan_sign_in_is_metered_where_the_seat_or_else_the_default_plan_is_usage_billed():
    use(evidence=SUBSCRIPTION)
    set_usage_billed("claude-code", True, None)
    assert decided() == ("metered", "usage_billed_plan")
    seat("Claude Max")
    assert decided() == ("subscription", "evidence")
    set_usage_billed("claude-code", False, None)
    seat("Claude Enterprise", "2026-06-10")
    assert decided() == ("metered", "usage_billed_plan")


def test_a_persons_own_answer_beats_a_later_one_for_everyone():
    use()
    changes.answer(None, "claude-code", "subscription", None)
    assert decided() == ("subscription", "settled")
    changes.answer(person().pk, "claude-code", "metered", None)
    changes.answer(None, "claude-code", "subscription", None)
    assert decided() == ("metered", "settled")
    assert BillingRule.objects.count() == 2


def test_settling_as_a_subscription_is_metered_where_the_default_plan_charges_for_tokens():
    use()
    set_usage_billed("claude-code", True, None)
    changes.answer(person().pk, "claude-code", "subscription", None)
    assert decided() == ("metered", "usage_billed_plan")
