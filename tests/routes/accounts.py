from datetime import timedelta

from pricing.plans.models import BillingRule, Plan, Seat
from spendweb.accounts import tokens
from tests.routes import ADMINS, ANYONE, LEADS, NO_ONE, SIGNED_IN, TOKENS

TABLE = [
    (ANYONE, "account_login account_logout account_inactive account_reset_password* mfa_authenticate"),
    (TOKENS, "api-me"),
    (SIGNED_IN, "account account-tokens account_change_password account_reauthenticate"),
    (SIGNED_IN, "mfa_index mfa_activate_totp mfa_reauthenticate mfa_generate_recovery_codes"),
    (SIGNED_IN, "unknown-billing billing-saved billing-correction-add seats seats-csv plan-windows billing-rules"),
    (LEADS, "plans"),
    (ADMINS, "settings settings-pe* settings-t* settings-i* audit api-token* api-organisation"),
    (ADMINS, "seat-* plan-add plan-edit plan-question rule-* admin-login api-people api-person api-team*"),
    # They need a secret link, a sign-in provider or two-factor authentication, which are not set up here.
    (NO_ONE, "setup join openid_connect_* mfa_deactivate_totp mfa_view_recovery_codes mfa_download_recovery_codes"),
    # Only a SCIM token opens the first, and only Vera the second.
    (NO_ONE, "scim billing-correction-edit"),
]


def examples(organisation):
    plan = Plan.objects.create(name="Team", agent="claude-code", monthly_fee_usd=25)
    dated = {"user": organisation.vera, "valid_from": organisation.now - timedelta(days=40)}
    seat = Seat.objects.create(plan=plan, monthly_fee_usd=25, **dated)
    rule = BillingRule.objects.create(billing="metered", **dated)
    return {
        "settings-person": organisation.vera,
        "settings-team": organisation.team,
        "api-person": {"email": organisation.vera.email},
        "api-team": organisation.team,
        "api-token": tokens.issue(organisation.vera, now=organisation.now)[0],
        "plan": plan,
        "seat": seat,
        "rule": rule,
        "billing-correction": BillingRule.objects.create(billing="metered", is_declaration=True, **dated),
    }
