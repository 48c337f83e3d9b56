"""allauth's views are listed one by one: those for signing up and for adding one's own addresses must not exist."""

from allauth.account import views as allauth
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as recovery_codes
from allauth.mfa.totp import views as totp
from allauth.socialaccount.providers.openid_connect import views as openid_connect
from django.urls import path, re_path

from spendweb.accounts.oidc import PROVIDER_ID
from spendweb.pages.accounts import (
    account,
    audit,
    importing,
    invitations,
    organisation,
    people,
    person,
    sign_in,
    teams,
    tokens,
)

SSO = {"provider_id": PROVIDER_ID}

urlpatterns = [
    path("setup/<str:secret>", sign_in.setup, name="setup"),
    path("join/<str:secret>", sign_in.join, name="join"),
    path("admin/login/", sign_in.admin_login, name="admin-login"),
    path("login", allauth.login, name="account_login"),
    path("login/code", mfa.authenticate, name="mfa_authenticate"),
    path("login/deactivated", allauth.account_inactive, name="account_inactive"),
    path("login/sso", sign_in.single_sign_on, SSO, name="openid_connect_login"),
    path("login/sso/callback", openid_connect.callback, SSO, name="openid_connect_callback"),
    path("logout", allauth.logout, name="account_logout"),
    path("reset", allauth.password_reset, name="account_reset_password"),
    path("reset/sent", allauth.password_reset_done, name="account_reset_password_done"),
    path("reset/done", allauth.password_reset_from_key_done, name="account_reset_password_from_key_done"),
    re_path(
        r"^reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>[\w-]+)$",
        allauth.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
    path("account", account.account, name="account"),
    path("account/tokens", tokens.own_tokens, name="account-tokens"),
    path("account/password", sign_in.change_password, name="account_change_password"),
    path("account/confirm", allauth.reauthenticate, name="account_reauthenticate"),
    path("account/confirm/code", mfa.reauthenticate, name="mfa_reauthenticate"),
    path("account/two-factor", mfa.index, name="mfa_index"),
    path("account/two-factor/activate", totp.activate_totp, name="mfa_activate_totp"),
    path("account/two-factor/deactivate", totp.deactivate_totp, name="mfa_deactivate_totp"),
    path("account/recovery-codes", recovery_codes.view_recovery_codes, name="mfa_view_recovery_codes"),
    path("account/recovery-codes/new", recovery_codes.generate_recovery_codes, name="mfa_generate_recovery_codes"),
    path("account/recovery-codes/download", recovery_codes.download_recovery_codes, name="mfa_download_recovery_codes"),
    path("settings", organisation.settings_page, name="settings"),
    path("settings/people", people.people_list, name="settings-people"),
    path("settings/people/import", importing.import_page, name="settings-import"),
    path("settings/people/invite", invitations.invite_page, name="settings-invite"),
    path("settings/people/<int:pk>", person.person_page, name="settings-person"),
    path("settings/teams", teams.team_list, name="settings-teams"),
    path("settings/teams/<int:pk>", teams.team_page, name="settings-team"),
    path("settings/tokens", tokens.all_tokens, name="settings-tokens"),
    path("audit", audit.audit_trail, name="audit"),
]
