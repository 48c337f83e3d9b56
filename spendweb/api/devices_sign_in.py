"""The two endpoints of RFC 8628. They take forms and answer errors as OAuth does."""

from allauth.account.adapter import get_adapter
from django.conf import settings
from django.urls import path, reverse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import FormParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from spendweb.api.devices_enrolment import NO_STORE
from spendweb.devices import browser_sign_in, codes
from spendweb.devices.browser_sign_in import GrantError

GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"


class AuthorizationStart(serializers.Serializer):
    client_id = serializers.CharField(max_length=100, help_text="The program's name.")
    device = serializers.CharField(max_length=100, required=False, help_text="The machine's name.")


class AuthorizationCodes(serializers.Serializer):
    device_code = serializers.CharField()
    user_code = serializers.CharField()
    verification_uri = serializers.URLField()
    verification_uri_complete = serializers.URLField()
    expires_in = serializers.IntegerField()
    interval = serializers.IntegerField()


class GrantPoll(serializers.Serializer):
    grant_type = serializers.CharField(help_text=GRANT_TYPE)
    device_code = serializers.CharField(max_length=200)


class Grant(serializers.Serializer):
    access_token = serializers.CharField()
    token_type = serializers.CharField()


class GrantRefusal(serializers.Serializer):
    error = serializers.CharField()
    error_description = serializers.CharField()


class OAuthView(APIView):
    authentication_classes = []
    permission_classes = []
    parser_classes = [FormParser]

    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, serializers.ValidationError):
            error = GrantError("invalid_request", f"Missing or not valid: {', '.join(map(str, error.detail))}.")
        if isinstance(error, GrantError):
            return Response({"error": error.args[0], "error_description": error.args[1]}, 400, headers=NO_STORE)
        return super().handle_exception(error)


class AuthorizationView(OAuthView):
    @extend_schema(
        summary="Start a sign-in through the browser",
        tags=["devices"],
        request=AuthorizationStart,
        responses={200: AuthorizationCodes, 400: GrantRefusal},
    )
    def post(self, request: Request) -> Response:
        body = AuthorizationStart(data=request.data)
        body.is_valid(raise_exception=True)
        name = body.validated_data.get("device") or body.validated_data["client_id"]
        authorization, device_code = browser_sign_in.start(name, get_adapter().get_client_ip(request), timezone.now())
        page, user_code = settings.PUBLIC_URL + reverse("device-activate"), codes.display(authorization.user_code)
        reply = {
            "device_code": device_code,
            "user_code": user_code,
            "verification_uri": page,
            "verification_uri_complete": f"{page}?code={user_code}",
            "expires_in": browser_sign_in.LIFETIME.seconds,
            "interval": browser_sign_in.POLL_INTERVAL.seconds,
        }
        return Response(reply, headers=NO_STORE)


class GrantView(OAuthView):
    @extend_schema(
        summary="Collect the access token, once the sign-in is approved",
        tags=["devices"],
        request=GrantPoll,
        responses={200: Grant, 400: GrantRefusal},
    )
    def post(self, request: Request) -> Response:
        body = GrantPoll(data=request.data)
        body.is_valid(raise_exception=True)
        if body.validated_data["grant_type"] != GRANT_TYPE:
            raise GrantError("unsupported_grant_type", f"The grant type must be {GRANT_TYPE}.")
        secret = browser_sign_in.collect(body.validated_data["device_code"], timezone.now())
        return Response({"access_token": secret, "token_type": "Bearer"}, headers=NO_STORE)


urlpatterns = [
    path("api/v1/device/authorization", AuthorizationView.as_view(), name="api-device-authorization"),
    path("api/v1/device/token", GrantView.as_view(), name="api-device-token"),
]
