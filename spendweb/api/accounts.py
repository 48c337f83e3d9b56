"""Access tokens, and the organisation's settings."""

from collections.abc import Mapping
from typing import Any, cast

from django.db import transaction
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.records import Billing
from spendweb.accounts import addresses, organisation, people, tokens
from spendweb.accounts.models import Organisation, Role, Token, TokenScope, User
from spendweb.api.access import SENDERS, IsAdmin, viewer_of


class Strict(serializers.Serializer):
    """Refuses unknown fields, as a misspelt one that was ignored would look as if it had been applied."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(set(data) - set(self.fields))):
            known = ", ".join(self.fields)
            raise serializers.ValidationError({unknown[0][:50]: [f"No such field. The fields are: {known}."]})
        return super().to_internal_value(data)


def person_or_404(email: str) -> User:
    owner = addresses.owner_of(email)
    if owner is None:
        raise NotFound("Nobody has this email address.")
    return owner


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
    id = serializers.IntegerField()
    token = serializers.CharField(help_text="Shown only in this reply.")


class TokenRowSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    email = serializers.EmailField(source="user.email")
    name = serializers.CharField()
    kind = serializers.CharField()
    ends_in = serializers.CharField(source="hint")
    billing = serializers.CharField()
    created_at = serializers.DateTimeField(allow_null=True, help_text="Null while its owner is hidden.")
    last_used_at = serializers.DateTimeField(allow_null=True, help_text="Null if never, or while its owner is hidden.")
    expires_at = serializers.DateTimeField(allow_null=True)


class TokenListSerializer(serializers.Serializer):
    rows = TokenRowSerializer(many=True)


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

    @extend_schema(
        summary="List the access tokens that work",
        parameters=[OpenApiParameter("email", description="Only this person's.")],
        responses=TokenListSerializer,
    )
    def get(self, request: Request) -> Response:
        live = Token.objects.filter(revoked_at=None).exclude(expires_at__lte=timezone.now())
        if "email" in request.query_params:
            live = live.filter(user=person_or_404(request.query_params["email"]))
        viewer, rows = viewer_of(request), list(live.select_related("user").order_by("pk"))
        hidden = {"created_at": None, "last_used_at": None}  # They tell when a person works.
        shown = [TokenRowSerializer(t).data | ({} if viewer.may_see(t.user) else hidden) for t in rows]
        return Response({"rows": shown})

    @extend_schema(summary="Make a push token", request=TokenSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        body = TokenSerializer(data=request.data)
        body.is_valid(raise_exception=True)
        given, admin = body.validated_data, cast(User, request.user)
        with transaction.atomic():
            token, secret = tokens.issue(
                people.find_or_create(given["email"], actor=admin, is_bot=given["bot"]),
                now=timezone.now(),
                actor=admin,
                name=given["name"],
                billing=given["billing"] or Billing.UNKNOWN,
                is_collector=given["collector"],
                expires_at=given["expires_at"],
            )
        return Response({"id": token.pk, "token": secret}, status=201, headers={"Cache-Control": "no-store"})


class OneToken(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Revoke an access token", responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        tokens.revoke(get_object_or_404(Token, pk=pk), now=timezone.now(), actor=cast(User, request.user))
        return Response(status=204)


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
    path("api/v1/tokens/<int:pk>", OneToken.as_view(), name="api-token"),
    path("api/v1/me", Me.as_view(), name="api-me"),
    path("api/v1/organisation", OrganisationSettings.as_view(), name="api-organisation"),
]
