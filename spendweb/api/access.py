"""Who is calling the API, what they may do, and how often."""

import time
from collections import Counter
from functools import lru_cache
from typing import Any, cast

from django.conf import settings
from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from spendweb.accounts import tokens
from spendweb.accounts.models import Role, Token, TokenScope, User
from spendweb.visibility import Viewer

# For `token_scopes` on a view that takes usage or answers a budget check.
SENDERS = (TokenScope.ROLE, TokenScope.SEND)
OUT_OF_SCOPE = {
    TokenScope.ROLE.value: "This needs a SCIM token. An admin can make one under Settings, All access tokens.",
    TokenScope.SEND.value: "This device is not confirmed yet. Run `spendweb-push login` on it to confirm it.",
    TokenScope.SCIM.value: "This access token is only for SCIM.",
}


class BearerAuthentication(BaseAuthentication):
    """It also checks the token's scope, as a view that sets its own permissions would skip a default one."""

    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        secret = tokens.bearer_secret(request.META.get("HTTP_AUTHORIZATION", ""))
        if secret is None:
            return None
        token = tokens.authenticate(secret, timezone.now())
        if token is None:
            raise AuthenticationFailed(
                "This access token is unknown, revoked or expired. Make a new one on the Connect page."
            )
        view = (request.parser_context or {}).get("view")
        if token.scope not in getattr(view, "token_scopes", (TokenScope.ROLE,)):
            raise PermissionDenied(OUT_OF_SCOPE[token.scope])
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class IsAdmin(BasePermission):
    role = Role.ADMIN
    message = "This needs an admin's access token."

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.auth, Token) and request.auth.effective_role.includes(self.role)


class IsFinance(IsAdmin):
    role = Role.FINANCE
    message = "This needs an access token with the finance or admin role."


@lru_cache(maxsize=1)
def _calls_by_token(minute: int) -> Counter[int]:
    return Counter()


def within_rate_limit(token: Token) -> bool:
    """Counts this call. Each process counts by itself, so that no call ever waits for Redis."""
    calls = _calls_by_token(int(time.time() // 60))
    calls[token.pk] += 1
    return calls[token.pk] <= settings.TOKEN_CALLS_PER_MINUTE


class TokenThrottle(BaseThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        return not isinstance(request.auth, Token) or within_rate_limit(request.auth)

    def wait(self) -> float:
        return 60 - time.time() % 60


def token_of(request: Request) -> Token:
    return cast(Token, request.auth)


def viewer_of(request: Request) -> Viewer:
    token = token_of(request)
    return Viewer.of(token.user, token)
