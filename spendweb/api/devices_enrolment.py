"""Enrolment keys, and enrolling a device with one."""

from typing import Any, cast

from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, Throttled
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from spendweb.accounts import tokens
from spendweb.api.access import IsAdmin, token_of
from spendweb.api.errors import Problem
from spendweb.devices import enrolment
from spendweb.devices.models import EnrolmentKey

NO_STORE = {"Cache-Control": "no-store"}


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, EnrolmentKey]:
        if key := enrolment.find_key(tokens.bearer_secret(request.META.get("HTTP_AUTHORIZATION", "")) or ""):
            return None, key
        raise AuthenticationFailed("This enrolment key is unknown or revoked. Ask an admin for a new one.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "enrolmentKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class EnrolmentKeyBody(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=100)
    domains = serializers.ListField(
        child=serializers.CharField(), max_length=enrolment.MAX_DOMAINS, help_text="Of the addresses that may enrol."
    )
    created_at = serializers.DateTimeField(read_only=True)


class NewEnrolmentKey(serializers.Serializer):
    id = serializers.IntegerField()
    key = serializers.CharField(help_text="Shown only in this reply.")


class Enrolment(serializers.Serializer):
    email = serializers.EmailField(max_length=254, help_text="The device's user, who is created if new.")
    device = serializers.CharField(max_length=100, help_text="The device's name.")


class DeviceToken(serializers.Serializer):
    token = serializers.CharField(help_text="It sends usage and checks budgets, and reads no figure.")


class KeysView(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="List the enrolment keys", tags=["devices"], responses=EnrolmentKeyBody(many=True))
    def get(self, request: Request) -> Response:
        return Response(EnrolmentKeyBody(EnrolmentKey.objects.filter(revoked_at=None).order_by("pk"), many=True).data)

    @extend_schema(
        summary="Make an enrolment key", tags=["devices"], request=EnrolmentKeyBody, responses={201: NewEnrolmentKey}
    )
    def post(self, request: Request) -> Response:
        body = EnrolmentKeyBody(data=request.data)
        body.is_valid(raise_exception=True)
        key, secret = enrolment.create_key(**body.validated_data, actor=token_of(request).user, now=timezone.now())
        return Response({"id": key.pk, "key": secret}, 201, headers=NO_STORE)


class KeyView(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Revoke an enrolment key", tags=["devices"], responses={204: None, 404: Problem})
    def delete(self, request: Request, pk: int) -> Response:
        enrolment.revoke_key(get_object_or_404(EnrolmentKey, pk=pk), actor=token_of(request).user, now=timezone.now())
        return Response(status=204)


class EnrolView(APIView):
    authentication_classes = [KeyAuthentication]
    permission_classes = []

    @extend_schema(
        summary="Enrol a device, with an enrolment key as the bearer",
        tags=["devices"],
        request=Enrolment,
        responses={201: DeviceToken, 403: Problem},
    )
    def post(self, request: Request) -> Response:
        body = Enrolment(data=request.data)
        body.is_valid(raise_exception=True)
        key, given = cast(EnrolmentKey, request.auth), body.validated_data
        try:
            secret = enrolment.enrol(key, given["email"], given["device"], timezone.now())
        except enrolment.TooManyDevices:
            raise Throttled(3600, "This key has enrolled too many devices in the last hour.") from None
        return Response({"token": secret}, 201, headers=NO_STORE)


urlpatterns = [
    path("api/v1/enrolment-keys", KeysView.as_view(), name="api-enrolment-keys"),
    path("api/v1/enrolment-keys/<int:pk>", KeyView.as_view(), name="api-enrolment-key"),
    path("api/v1/enrol", EnrolView.as_view(), name="api-enrol"),
]
