"""What spendweb-push asks before a sync, and reports after it."""

from django.conf import settings
from django.urls import path, reverse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.sources.base import LaptopSource
from ingest.sources.registry import SOURCES
from spendweb.accounts.models import Organisation, Token, TokenScope
from spendweb.api.access import SENDERS, token_of
from spendweb.api.errors import Problem
from spendweb.devices import checkpoints, client_package, codes, enrolment, health
from spendweb.devices.models import Device


class DeviceQuery(serializers.Serializer):
    installation = serializers.UUIDField(required=False, help_text="A random id that the client keeps.")


class ClientRelease(serializers.Serializer):
    version = serializers.CharField()
    path = serializers.CharField(help_text="Of the wheel, on this server.")
    sha256 = serializers.CharField()


class DeviceInfo(serializers.Serializer):
    email = serializers.EmailField()
    organisation = serializers.CharField()
    billing = serializers.CharField(help_text="What the access token declares.")
    confirm_url = serializers.URLField(allow_null=True, help_text="Where its owner confirms an enrolled device.")
    checkpoint = serializers.IntegerField(help_text="Lower than the client's own after a restore.")
    sources = serializers.DictField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="The sources that this server reads, each with the versions of its allow-list and its reader.",
    )
    client = ClientRelease(allow_null=True)


class DeviceReport(serializers.Serializer):
    name = serializers.CharField(max_length=100)
    system = serializers.CharField(max_length=100, allow_blank=True)
    client_version = serializers.CharField(max_length=100, allow_blank=True)
    is_job = serializers.BooleanField(help_text="CI or a container.")
    agents = serializers.ListField(child=serializers.CharField(max_length=100), max_length=100)
    hooks = serializers.ListField(child=serializers.CharField(max_length=100), max_length=100)
    blocking = serializers.ListField(child=serializers.CharField(max_length=100), max_length=100)
    scheduler = serializers.CharField(max_length=100, allow_blank=True)
    excludes_folders = serializers.BooleanField()
    problems = serializers.ListField(child=serializers.CharField(max_length=500), max_length=20)


class DeviceCheckpoint(serializers.Serializer):
    installation = serializers.UUIDField()
    checkpoint = serializers.IntegerField(min_value=0, max_value=2**62, help_text="The current one.")


class DeviceView(APIView):
    token_scopes = SENDERS

    @extend_schema(summary="Start a sync", tags=["devices"], parameters=[DeviceQuery], responses=DeviceInfo)
    def get(self, request: Request) -> Response:
        query = DeviceQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        token, installation = token_of(request), query.validated_data.get("installation")
        package = client_package.current()
        sources = [source for source in SOURCES.values() if isinstance(source, LaptopSource)]
        return Response(
            {
                "email": token.user.email,
                "organisation": Organisation.current().name,
                "billing": token.billing,
                "confirm_url": _confirm_url(token),
                "checkpoint": checkpoints.current(token, installation) if installation else 0,
                "sources": {source.name: [source.version, source.reader_version] for source in sources},
                "client": package and {"version": package.version, "path": package.path, "sha256": package.sha256},
            }
        )

    @extend_schema(summary="Report a device's health", tags=["devices"], request=DeviceReport, responses={204: None})
    def put(self, request: Request) -> Response:
        body = DeviceReport(data=request.data)
        body.is_valid(raise_exception=True)
        health.save_report(token_of(request), body.validated_data, timezone.now())
        return Response(status=204)


class CheckpointView(APIView):
    token_scopes = SENDERS

    @extend_schema(
        summary="Add one to the checkpoint, after an upload",
        tags=["devices"],
        request=DeviceCheckpoint,
        responses={204: None, 409: Problem},
    )
    def post(self, request: Request) -> Response:
        body = DeviceCheckpoint(data=request.data)
        body.is_valid(raise_exception=True)
        given = body.validated_data
        if checkpoints.advance(token_of(request), given["installation"], given["checkpoint"], timezone.now()):
            return Response(status=204)
        return Response({"detail": "The checkpoint changed during this sync. Sync again."}, 409)


def _confirm_url(token: Token) -> str | None:
    if token.scope != TokenScope.SEND or not (device := Device.objects.filter(token=token).first()):
        return None
    code = codes.display(enrolment.confirmation_code(token))
    return f"{settings.PUBLIC_URL}{reverse('device-confirm', args=[device.pk])}?code={code}"


urlpatterns = [
    path("api/v1/device", DeviceView.as_view(), name="api-device"),
    path("api/v1/device/checkpoint", CheckpointView.as_view(), name="api-device-checkpoint"),
]
