"""Fits allauth to Spendweb. Nobody can sign up or bypass the identity provider, and links use the public URL."""

import logging
from typing import Any
from urllib.parse import urlsplit

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.shortcuts import redirect

from spendweb.accounts import links, oidc
from spendweb.accounts.models import User
from spendweb.accounts.oidc_claims import PROOF_CLAIMS
from spendweb.audit.log import record

logger = logging.getLogger(__name__)
QUIET_MESSAGES = ("account/messages/logged_in.txt", "account/messages/logged_out.txt")


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def authenticate(self, request: HttpRequest, **credentials: Any) -> User | None:
        user = super().authenticate(request, **credentials)
        return None if user is None or user.is_bot else user

    def set_password(self, user: User, password: str) -> None:
        super().set_password(user, password)
        links.cancel(user)  # Whoever holds an unused link could otherwise replace the new password.
        record(user, "people", "change password", user)

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        """Only for someone who has a password. Others were never invited, or must pass the identity provider."""
        if not settings.MAIL_ENABLED or user.is_bot or not user.has_usable_password():
            return
        try:
            super().send_password_reset_mail(user, email, context)
        except OSError as error:
            # The page must not differ, or it would tell which addresses have an account.
            logger.error("A password reset mail could not be sent: %s", type(error).__name__)

    def get_reset_password_from_key_url(self, key: str) -> str:
        return settings.PUBLIC_URL + urlsplit(super().get_reset_password_from_key_url(key)).path

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return "/account"

    def add_message(
        self, request: HttpRequest, level: int, message_template: str | None = None, *args: Any, **kwargs: Any
    ) -> None:
        if message_template not in QUIET_MESSAGES:
            super().add_message(request, level, message_template, *args, **kwargs)


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        data = sociallogin.account.extra_data
        identity, profile = data.get("id_token", {}), data.get("userinfo", {})
        try:
            if "sub" not in identity or identity["sub"] != profile.get("sub", identity["sub"]):
                raise ValidationError("The identity provider's answers do not agree on who you are. Try again.")
            if profile.get("email", identity.get("email")) != identity.get("email"):
                # The ID token vouched for another address.
                identity = {name: value for name, value in identity.items() if name not in PROOF_CLAIMS}
            sociallogin.user = oidc.admit(identity | profile)
        except ValidationError as error:
            raise _back_to_sign_in(request, " ".join(error.messages)) from error
        sociallogin.account.extra_data = {}  # Otherwise allauth keeps the ID token in the session.
        sociallogin.state["process"] = AuthProcess.LOGIN

    def on_authentication_error(
        self, request: HttpRequest, provider: object, error: object = None, exception: object = None, **details: Any
    ) -> None:
        if error == AuthError.CANCELLED:
            raise _back_to_sign_in(request, "Signing in was cancelled.")
        if exception:
            logger.error("Single sign-on failed: %s", exception)
        raise _back_to_sign_in(
            request, "Single sign-on failed. Try again. If it fails again, ask an admin to check the server’s log."
        )


def _back_to_sign_in(request: HttpRequest, reason: str) -> Exception:
    messages.error(request, reason)
    return ImmediateHttpResponse(redirect("account_login"))
