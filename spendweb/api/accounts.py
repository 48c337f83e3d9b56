"""Minting push tokens, saying whose a token is, and the organisation's settings."""

from collections.abc import Mapping
from typing import Any, cast

from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.records import Billing
from spendweb.accounts import organisation, people, tokens
from spendweb.accounts.models import Organisation, Role, Token, TokenScope, User
from spendweb.api.access import SENDERS, IsAdmin


class Strict(serializers.Serializer):
    """A misspelt setting that was ignored would look as if it had been applied."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(set(data) - set(self.fields))):
            known = ", ".join(self.fields)
            raise serializers.ValidationError({unknown[0][:50]: [f"No such field. The fields are: {known}."]})
        return super().to_internal_value(data)


class TokenSerializer(Strict):
    email = serializers.EmailField(max_length=254, help_text="Its owner, who is created if new.")
    billing = serializers.ChoiceField(
        ["metered", "subscription"], allow_null=True, default=None, help_text="How its usage is paid for, if known."
    )
    name = serializers.CharField(max_length=100, allow_blank=True, default="")
    expires_at = serializers.DateTimeField(allow_null=True, default=None)
    collector = serializers.BooleanField(default=False, help_text="Attribute telemetry by its user.email.")
    bot = serializers.BooleanField(default=False, help_text="Create a new owner as a bot.")


class NewTokenSerializer(serializers.Serializer):
    token = serializers.CharField(help_text="Shown only in this reply.")


class MeSerializer(serializers.Serializer):
    email = serializers.EmailField()
    role = serializers.ChoiceField(Role.choices, help_text="What this token may do.")
    send_only = serializers.BooleanField(help_text="It may only send usage and check budgets.")
    billing = serializers.CharField(help_text="What this token declares: metered, subscription or unknown.")
    organisation = serializers.CharField()
    time_zone = serializers.CharField()


class OrganisationSerializer(Strict):
    name = serializers.CharField(max_length=200, allow_blank=True)
    time_zone = serializers.CharField(validators=[organisation.validate_zone], help_text="Such as Europe/Berlin.")
    people_visible = serializers.BooleanField(help_text="When false, only a person sees their own figures.")
    upload_retention_days = serializers.IntegerField(min_value=1, max_value=organisation.MAX_RETENTION_DAYS)
    request_retention_months = serializers.IntegerField(
        min_value=organisation.MIN_RETENTION_MONTHS,
        max_value=organisation.MAX_RETENTION_MONTHS,
        allow_null=True,
        help_text="Single requests older than this are deleted, and their daily totals stay. Null keeps them.",
    )


class Tokens(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Make a push token", request=TokenSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        body = TokenSerializer(data=request.data)
        body.is_valid(raise_exception=True)
        given, admin = body.validated_data, cast(User, request.user)
        try:
            with transaction.atomic():
                _, secret = tokens.issue(
                    people.find_or_create(given["email"], actor=admin, is_bot=given["bot"]),
                    now=timezone.now(),
                    actor=admin,
                    name=given["name"],
                    billing=given["billing"] or Billing.UNKNOWN,
                    is_collector=given["collector"],
                    expires_at=given["expires_at"],
                )
        except ValidationError as error:
            raise serializers.ValidationError(error.messages) from error
        return Response({"token": secret}, status=201, headers={"Cache-Control": "no-store"})


class Me(APIView):
    token_scopes = SENDERS

    @extend_schema(summary="Whose token this is", responses=MeSerializer)
    def get(self, request: Request) -> Response:
        token, current = cast(Token, request.auth), Organisation.current()
        me: dict[str, object] = {"email": token.user.email, "role": token.effective_role, "billing": token.billing}
        me["send_only"] = token.scope == TokenScope.SEND
        return Response(MeSerializer(me | {"organisation": current.name, "time_zone": current.time_zone}).data)


class OrganisationSettings(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="The organisation's settings", responses=OrganisationSerializer)
    def get(self, request: Request) -> Response:
        return Response(OrganisationSerializer(Organisation.current()).data)

    @extend_schema(summary="Change settings", request=OrganisationSerializer, responses=OrganisationSerializer)
    def patch(self, request: Request) -> Response:
        body = OrganisationSerializer(data=request.data, partial=True)
        body.is_valid(raise_exception=True)
        changed = organisation.update(body.validated_data, now=timezone.now(), actor=cast(User, request.user))
        return Response(OrganisationSerializer(changed).data)


urlpatterns = [
    path("api/v1/tokens", Tokens.as_view(), name="api-tokens"),
    path("api/v1/me", Me.as_view(), name="api-me"),
    path("api/v1/organisation", OrganisationSettings.as_view(), name="api-organisation"),
]
