"""Reads a proven email address from an identity provider's claims. Providers prove it in different ways."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError

from spendweb.accounts import addresses

Claims = Mapping[str, Any]

PROOF_CLAIMS = ("email_verified", "xms_edov")
GOOGLE_HOST, GMAIL = "accounts.google.com", "gmail.com"
_ENTRA_ISSUER = re.compile(
    r"https://login\.(?:microsoftonline\.(?:com|us)|partner\.microsoftonline\.cn)/([^/]+)", re.IGNORECASE
)
# These issuers sign in people from any organisation, or with personal accounts.
_SHARED_TENANTS = ("common", "organizations", "consumers", "9188040d-6c67-4c5b-b112-36a304b66dad")


def proven_email(claims: Claims) -> str:
    """The address, if it is proven and in an allowed domain. Otherwise a ValidationError for the person to read."""
    is_entra_member = _is_entra_member(claims)
    # Entra sends no email for someone without a mailbox. A member's user name is in one of the tenant's own domains.
    given = claims.get("email") or (claims.get("preferred_username") if is_entra_member else None)
    if not isinstance(given, str):
        raise ValidationError("The identity provider did not send your email address. Ask an admin to check it.")
    email = addresses.clean(given)
    if (domain := email.rpartition("@")[2]) not in settings.OIDC_DOMAINS:
        raise ValidationError(f"Addresses at {domain} cannot sign in here. Choose your work account.")
    # A personal Google account can have a verified company address, and keeps it after its owner has left.
    needs_workspace = urlsplit(settings.OIDC_ISSUER).hostname == GOOGLE_HOST and domain != GMAIL
    if needs_workspace and str(claims.get("hd")).lower() not in settings.OIDC_DOMAINS:
        raise ValidationError("This Google account is not managed by your organisation. Choose your work account.")
    if _ENTRA_ISSUER.match(settings.OIDC_ISSUER):
        is_proven = _is_true(claims.get("xms_edov", is_entra_member))
    else:
        is_proven = _is_true(claims.get("email_verified")) or settings.OIDC_TRUST_EMAILS
    if not is_proven:
        raise ValidationError(
            "The identity provider has not verified your email address. "
            "Verify it there, or ask an admin to read “Proof of an email address” in the sign-in manual."
        )
    return email


def _is_entra_member(claims: Claims) -> bool:
    """Whether the person belongs to the one configured tenant, whose admins set their address. A guest does not."""
    issuer = _ENTRA_ISSUER.match(settings.OIDC_ISSUER)
    if not issuer or issuer[1].lower() in _SHARED_TENANTS or not (tenant := claims.get("tid")):
        return False
    return str(tenant) in str(claims.get("idp") or claims.get("iss")) and str(claims.get("acct", 0)) == "0"


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "1")  # Amazon Cognito sends text, and Entra sometimes a digit.
