"""Access tokens: shown once, stored as a hash, revocable."""

import hashlib
import secrets
from datetime import datetime, timedelta
from urllib.parse import unquote

from django.core.exceptions import ValidationError
from django.db import connection, transaction

from ingest.records import Billing
from spendweb.accounts.models import Role, Token, TokenScope, User
from spendweb.audit.log import record

PREFIX = "spw_"  # Lets secret scanners recognise a leaked token.
LAST_USE_PRECISION = timedelta(minutes=5)  # Spares a busy token a write on every request.

_TOKEN_FIELDS = [field.attname for field in Token._meta.concrete_fields]
_USER_FIELDS = [field.attname for field in User._meta.concrete_fields]
_WITH_OWNER = f"""
    SELECT t.{", t.".join(_TOKEN_FIELDS)}, u.{", u.".join(_USER_FIELDS)}
    FROM accounts_token t JOIN accounts_user u ON u.id = t.user_id WHERE t.digest = %s
"""


def digest_of(secret: str) -> str:
    """A fast hash is enough, as the secrets are 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def issue(
    user: User,
    *,
    now: datetime,
    actor: User | None = None,
    name: str = "",
    role: str = Role.MEMBER,
    scope: str = TokenScope.ROLE,
    billing: str = Billing.UNKNOWN,
    is_collector: bool = False,
    expires_at: datetime | None = None,
) -> tuple[Token, str]:
    """A new token and its secret. By default it is a push token."""
    if not user.is_active:
        raise ValidationError(f"{user} is deactivated. Reactivate them first.")
    if not user.has_role(role):
        raise ValidationError(f"{user} has the role {user.role}, so their token cannot have the role {role}.")
    if (is_collector or scope == TokenScope.SCIM) and actor and not actor.is_admin:
        raise ValidationError("Only an admin can make a collector or SCIM token.")
    if expires_at and expires_at <= now:
        raise ValidationError("The expiry must be in the future.")
    secret = PREFIX + secrets.token_hex(32)
    token = Token.objects.create(
        user=user,
        name=name,
        digest=digest_of(secret),
        hint=secret[-4:],
        role=role,
        scope=scope,
        billing=billing,
        is_collector=is_collector,
        created_by=actor,
        created_at=now,
        expires_at=expires_at,
    )
    facts = {"token": token, "name": name or None, "billing": billing, "expires": expires_at}
    record(actor, "tokens", "create token", user, after=facts)
    return token, secret


def _with_owner(digest: str) -> Token | None:
    """Written in SQL because it runs on every API call, and the ORM is slow to build the query."""
    with connection.cursor() as cursor:
        cursor.execute(_WITH_OWNER, [digest])
        row = cursor.fetchone()
    if row is None:
        return None
    token = Token.from_db(connection.alias, _TOKEN_FIELDS, row[: len(_TOKEN_FIELDS)])
    token.user = User.from_db(connection.alias, _USER_FIELDS, row[len(_TOKEN_FIELDS) :])
    return token


def bearer_secret(header: str) -> str | None:
    """The secret in an Authorization header.

    OTEL_EXPORTER_OTLP_HEADERS is percent-encoded, and some exporters send its `Bearer%20` without decoding it.
    """
    scheme, _, secret = unquote(header).strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def authenticate(secret: str, now: datetime) -> Token | None:
    token = _with_owner(digest_of(secret))
    if token is None or not token.is_live(now) or not token.user.is_active:
        return None
    if token.last_used_at is None or now - token.last_used_at >= LAST_USE_PRECISION:
        token.last_used_at = now
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


@transaction.atomic
def allow_reading(token: Token, *, actor: User | None) -> None:
    """Let a send-only token do what its role may, once its owner has confirmed that it is theirs."""
    if Token.objects.filter(pk=token.pk, scope=TokenScope.SEND).update(scope=TokenScope.ROLE):
        token.scope = TokenScope.ROLE
        record(actor, "tokens", "confirm token", token.user, after={"token": token, "name": token.name or None})


@transaction.atomic
def revoke(token: Token, *, now: datetime, actor: User | None) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=now):
        record(actor, "tokens", "revoke token", token.user, before={"token": token, "name": token.name or None})
