from datetime import timedelta

from pricing.plans.models import BillingRule, Plan, Seat
from tests.routes import ADMINS, ANYONE, LEADS, NO_ONE, SIGNED_IN, TOKENS

TABLE = [
    (ANYONE, "account_login account_logout account_inactive account_reset_password* mfa_authenticate"),
    (TOKENS, "api-me"),
    (SIGNED_IN, "account account-tokens account_change_password account_reauthenticate"),
    (SIGNED_IN, "mfa_index mfa_activate_totp mfa_reauthenticate mfa_generate_recovery_codes"),
    (SIGNED_IN, "settle settling seats seats-csv plan-windows billing-rules"),
    (LEADS, "plans"),
    (ADMINS, "settings settings-pe* settings-t* settings-i* audit api-tokens api-organisation"),
    (ADMINS, "seat-* plan-add plan-edit plan-delete rule-* admin-login admin:plans_*"),
    # They need a secret link, a sign-in provider or two-factor authentication, which are not set up here.
    (NO_ONE, "setup join openid_connect_* mfa_deactivate_totp mfa_view_recovery_codes mfa_download_recovery_codes"),
]


def examples(organisation):
    plan = Plan.objects.create(name="Team", agent="claude-code", monthly_fee_usd=25)
    dated = {"user": organisation.vera, "valid_from": organisation.now - timedelta(days=40)}
    seat = Seat.objects.create(plan=plan, monthly_fee_usd=25, **dated)
    rule = BillingRule.objects.create(billing="metered", **dated)
    return {
        "settings-person": organisation.vera,
        "settings-team": organisation.team,
        **dict.fromkeys(("plan", "admin:plans_plan"), plan),
        **dict.fromkeys(("seat", "admin:plans_seat"), seat),
        **dict.fromkeys(("rule", "admin:plans_billingrule"), rule),
    }
